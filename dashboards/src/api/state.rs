//! What the routes share.

use std::sync::Arc;

use axum::Json;
use serde_json::Value;
use slackline_http::Problem;
use slackline_telemetry::control::Store;
use sqlx::PgPool;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::games::Games;
use crate::{cache::Cache, query::Filter};

const MAX_REPLAYS: usize = 4;

pub(super) type Answer = Result<Json<Value>, Problem>;
pub(super) type CachedAnswer = Result<Json<Arc<Value>>, Problem>;

/// What every route can reach.
#[derive(Clone)]
pub(super) struct Api {
    pub pool: PgPool,
    pub store: Store,
    pub allows_changes: bool,
    /// By route and filter.
    pub cache: Cache<(&'static str, Filter)>,
    /// By the experiments' version and the filter, so that a change shows at once.
    pub reports: Cache<(i64, Filter)>,
    pub games: Games,
    turns: Arc<Semaphore>,
}

impl Api {
    pub fn new(pool: PgPool, allows_changes: bool) -> Self {
        Self {
            store: Store::new(pool.clone()),
            pool,
            allows_changes,
            cache: Cache::new(),
            reports: Cache::new(),
            games: Games::default(),
            turns: Arc::new(Semaphore::new(MAX_REPLAYS)),
        }
    }

    /// A permit to run a replay, refused at once if too many are running.
    pub fn turn(&self) -> Result<Turn, Problem> {
        let permit = self.turns.clone().try_acquire_owned().map(Turn);
        permit.map_err(|_| Problem::busy(MAX_REPLAYS, "replays"))
    }
}

pub(super) struct Turn(OwnedSemaphorePermit);

impl Turn {
    /// The turn lasts until the work ends, even if the reader has gone.
    pub async fn run(
        self,
        work: impl FnOnce() -> Result<Value, Problem> + Send + 'static,
    ) -> Answer {
        let task = tokio::task::spawn_blocking(move || {
            let _held = self.0;
            work()
        });
        task.await.map_err(Problem::failed)?.map(Json)
    }
}
