//! The JSON behind the pages. Postgres builds most of it, from the statements in sql/.

mod experiment;
mod flags;
mod fleet;
mod games;
mod identity;
mod lab;
mod latency;
mod options;
mod player;
mod recording;
mod replay;
mod runs;
mod state;
mod timeline;

use axum::{Router, routing::get};
use sqlx::PgPool;

use state::Api;

pub(crate) fn router(pool: PgPool, allows_changes: bool) -> Router {
    Router::new()
        .route("/options", get(options::options))
        .route("/fleet", get(fleet::fleet))
        .merge(latency::router())
        .route("/experiment", get(experiment::experiment))
        .route("/report", get(experiment::report))
        .route("/players", get(player::players))
        .route("/player", get(player::player))
        .route("/recorded", get(player::recorded))
        .route("/recording", get(recording::ticks))
        .route("/recording/replay", get(recording::replay))
        .route("/replay", get(replay::choices).post(replay::replay))
        .nest("/lab", lab::router())
        .with_state(Api::new(pool, allows_changes))
}
