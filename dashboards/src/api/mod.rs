//! The JSON behind the pages. Postgres builds most of it, from the statements in sql/.

mod experiment;
mod fleet;
mod lab;
mod options;
mod player;
mod recording;
mod replay;
mod timeline;

use std::sync::Arc;

use axum::{Json, Router, routing::get};
use serde_json::Value;
use slackline_telemetry::control::Store;
use sqlx::PgPool;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{cache::Cache, error::Problem, query::Filter};

const MOST_REPLAYS: usize = 4;

type Answer = Result<Json<Value>, Problem>;
type KeptAnswer = Result<Json<Arc<Value>>, Problem>;

/// What every route can reach.
#[derive(Clone)]
struct Api {
    pool: PgPool,
    store: Store,
    allows_changes: bool,
    /// By route and filter.
    cache: Cache<(&'static str, Filter)>,
    turns: Arc<Semaphore>,
    seats: lab::Seats,
}

impl Api {
    /// Leave to run a replay, refused at once if too many are running.
    fn turn(&self) -> Result<Turn, Problem> {
        let permit = self.turns.clone().try_acquire_owned();
        permit
            .map(Turn)
            .map_err(|_| Problem::busy(MOST_REPLAYS, "replays"))
    }
}

struct Turn(OwnedSemaphorePermit);

impl Turn {
    /// The turn lasts until the work ends, even if the reader has gone.
    async fn run(self, work: impl FnOnce() -> Result<Value, Problem> + Send + 'static) -> Answer {
        let Self(permit) = self;
        let task = tokio::task::spawn_blocking(move || {
            let _held = permit;
            work()
        });
        task.await?.map(Json)
    }
}

pub(crate) fn router(pool: PgPool, allows_changes: bool) -> Router {
    Router::new()
        .route("/options", get(options::options))
        .route("/fleet", get(fleet::fleet))
        .route("/latency", get(fleet::latency))
        .route("/experiment", get(experiment::experiment))
        .route("/report", get(experiment::report))
        .route("/players", get(player::players))
        .route("/player", get(player::player))
        .route("/recorded", get(player::recorded))
        .route("/recording", get(recording::ticks))
        .route("/recording/replay", get(recording::replay))
        .route("/replay", get(replay::choices).post(replay::replay))
        .nest("/lab", lab::router())
        .with_state(Api {
            store: Store::new(pool.clone()),
            pool,
            allows_changes,
            cache: Cache::new(),
            turns: Arc::new(Semaphore::new(MOST_REPLAYS)),
            seats: lab::Seats::default(),
        })
}
