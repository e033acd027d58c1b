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
mod guard;
mod query;
mod sessions;
mod sign_in;
mod status;

use std::io;

pub use access::{Access, AccessError};
use axum::{
    Router, middleware,
    routing::{any, get, post},
};
use slackline_http::{Limits, Listener};
use slackline_telemetry::{control, ingest};
use sqlx::PgPool;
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
/// At once, if `listener` is not on loopback and either `access` lets anyone read or the listener's
/// security does not allow it.
pub async fn serve(
    listener: impl Into<Listener>,
    pool: PgPool,
    access: Access,
    stop: CancellationToken,
) -> io::Result<()> {
    let listener: Listener = listener.into();
    let address = listener.socket.local_addr()?;
    if access.open && !address.ip().to_canonical().is_loopback() {
        return Err(io::Error::other(AccessError::NoToken(address)));
    }
    listener.security.check(address).map_err(io::Error::other)?;
    slackline_http::serve(listener, router(pool, access), Limits::default(), stop).await;
    Ok(())
}

fn router(pool: PgPool, access: Access) -> Router {
    // Any address shows the sign-in form, which posts back to it.
    let page = get(assets::page).post(sign_in::sign_in);
    let admin = control::router(control::Store::new(pool.clone()), access.admin.clone());
    let api = api::router(pool.clone(), access.admin.is_some());
    Router::new()
        .route("/", page.clone())
        .route("/{*page}", page)
        .route("/logout", post(sign_in::sign_out))
        .with_state(access.clone())
        .route("/assets/{*path}", get(assets::file))
        .merge(admin)
        .nest("/api", status::watch(api, pool.clone()))
        .route("/api/{*unknown}", any(assets::not_found))
        .layer(middleware::from_fn_with_state(access, guard::guard))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", ingest::probe(pool))
}
