//! Whether the fleet is being heard, and whether the database answers. No filter applies.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Request, State},
    http::StatusCode,
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::get,
};
use serde_json::Value;
use slackline_http::{Health, Problem};
use sqlx::PgPool;

use crate::{
    cache::Cache,
    query::{Filter, Reader},
};

const SERVERS: &str = concat!(
    include_str!("api/sql/servers.sql"),
    include_str!("api/sql/status.sql")
);

#[derive(Clone)]
struct Status {
    pool: PgPool,
    /// Apart from the pages' cache, which slow reports can fill.
    cache: Cache<()>,
    database: Arc<Health>,
}

/// Adds `/status` to the pages' API, and makes all of it explain an outage in one way.
pub(crate) fn watch(api: Router, pool: PgPool) -> Router {
    let state = Status {
        pool,
        cache: Cache::new(),
        database: Arc::default(),
    };
    api.route("/status", get(status).with_state(state.clone()))
        .layer(from_fn_with_state(state, explain_outage))
}

async fn status(
    State(Status { pool, cache, .. }): State<Status>,
) -> Result<Json<Arc<Value>>, Problem> {
    let work = async move {
        let mut reader = Reader::begin(&pool, Filter::default()).await?;
        let mut status: Value = reader.json(SERVERS).await?;
        let jobs = include_str!("api/sql/stopped_jobs.sql");
        status["stopped_jobs"] = reader.json(jobs).await?;
        Ok(status)
    };
    Ok(Json(cache.get((), work).await?))
}

/// The driver words an outage by where it struck. Its message is in the log, and of no use on a page.
async fn explain_outage(State(status): State<Status>, request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    if response.status() != StatusCode::SERVICE_UNAVAILABLE {
        return response;
    }
    let check = sqlx::query("SELECT 1").execute(&status.pool);
    if status.database.passes(check).await {
        return response;
    }
    let outage = "the database does not answer; check that Postgres is running, and that the \
                  dashboard can reach it";
    Problem::unavailable(outage).into_response()
}
