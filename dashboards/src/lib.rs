//! The web dashboard: its pages, built into the binary, and the JSON that they draw.
//!
//! ```no_run
//! # async fn example(pool: sqlx::PgPool) -> std::io::Result<()> {
//! use slackline_dashboards::{Access, serve};
//!
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! let stop = tokio_util::sync::CancellationToken::new();
//! serve(listener, pool, Access::loopback(), stop).await
//! # }
//! ```

mod access;
mod api;
mod assets;
mod cache;
mod error;
mod query;

use std::{io, sync::Arc, time::Duration};

pub use access::{Access, AccessError};
use axum::{Router, http::StatusCode, middleware, routing::get};
use slackline_http::{Health, Limits};
use slackline_telemetry::control::Store;
use sqlx::PgPool;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// How long the requests under way may hold up a stop.
const GRACE: Duration = Duration::from_secs(2);

/// Serves the pages from a migrated database until `stop` is cancelled.
///
/// Fails at once if `access` lets anyone read and `listener` is not on loopback.
pub async fn serve(
    listener: TcpListener,
    pool: PgPool,
    access: Access,
    stop: CancellationToken,
) -> io::Result<()> {
    access
        .fits(listener.local_addr()?)
        .map_err(io::Error::other)?;
    let server = slackline_http::serve(
        listener,
        router(pool, access),
        Limits::default(),
        stop.clone(),
    );
    let out_of_patience = async {
        stop.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        () = server => {}
        () = out_of_patience => {}
    }
    Ok(())
}

fn router(pool: PgPool, access: Access) -> Router {
    let health = Arc::new(Health::default());
    let page = get(assets::page)
        .post(access::sign_in)
        .with_state(access.clone());
    assets::pages()
        .fold(Router::new(), |router, path| {
            router.route(&path, page.clone())
        })
        .route("/", page)
        .route("/assets/{*path}", get(assets::file))
        .merge(slackline_telemetry::control::router(
            Store::new(pool.clone()),
            access.admin_token(),
        ))
        .nest("/api", api::router(pool.clone(), access.allows_changes()))
        .fallback(assets::not_found)
        .layer(middleware::from_fn_with_state(access, access::guard))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(move || ready(pool, health)))
}

async fn ready(pool: PgPool, health: Arc<Health>) -> (StatusCode, &'static str) {
    match health.passes(sqlx::query("SELECT 1").execute(&pool)).await {
        true => (StatusCode::OK, "ok\n"),
        false => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the database does not answer\n",
        ),
    }
}
