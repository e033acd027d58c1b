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
mod guard;
mod query;

use std::{io, sync::Arc};

pub use access::{Access, AccessError};
use axum::{Router, http::StatusCode, middleware, routing::get};
use slackline_http::{Health, Limits};
use slackline_telemetry::control::Store;
use sqlx::PgPool;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// The path and query of the page that has one phase's arms side by side.
pub fn experiment_page(name: &str, phase: u32) -> String {
    let name: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
    format!("/experiment?experiment={name}&phase={phase}")
}

/// Serves the pages from a migrated database until `stop` is cancelled.
///
/// # Errors
///
/// At once, if `access` lets anyone read and `listener` is not on loopback.
pub async fn serve(
    listener: TcpListener,
    pool: PgPool,
    access: Access,
    stop: CancellationToken,
) -> io::Result<()> {
    access
        .fits(listener.local_addr()?)
        .map_err(io::Error::other)?;
    slackline_http::serve(listener, router(pool, access), Limits::default(), stop).await;
    Ok(())
}

fn router(pool: PgPool, access: Access) -> Router {
    let health = Arc::new(Health::default());
    let page = get(assets::page)
        .post(guard::sign_in)
        .with_state(access.clone());
    assets::pages()
        .fold(Router::new(), |router, path| {
            router.route(&path, page.clone())
        })
        .route("/", page)
        .route("/assets/{*path}", get(assets::file))
        .merge(slackline_telemetry::control::router(
            Store::new(pool.clone()),
            access.admin.clone(),
        ))
        .nest("/api", api::router(pool.clone(), access.admin.is_some()))
        .fallback(assets::not_found)
        .layer(middleware::from_fn_with_state(access, guard::guard))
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
