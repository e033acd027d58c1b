//! The Latency and Compare pages: the delay that players get, and its causes.

mod change;
mod compare;

use axum::{Json, Router, extract::State, routing::get};

use super::state::{Answer, Api};
use crate::query::{Filter, Reader};

pub(super) fn router() -> Router<Api> {
    Router::new()
        .route("/latency", get(latency))
        .route("/compare", get(compare::compare))
}

async fn latency(State(api): State<Api>, filter: Filter) -> Answer {
    let mut reader = Reader::open(&api.pool, filter).await?;
    Ok(Json(reader.page(include_str!("sql/latency.sql")).await?))
}
