//! What a server's threads and players have in common.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicI64, AtomicU64, Ordering},
    },
    time::Instant,
};

use slackline_fleet::{Assigner, ModelFiles, ServerInfo};
use slackline_session::{Config, ServerTime};

pub(crate) struct Shared {
    pub info: ServerInfo,
    pub config: Config,
    pub command_bytes: usize,
    pub started: Instant,
    /// Never locked on the tick.
    pub assigner: Mutex<Arc<Assigner>>,
    /// For experiments that the game gives as text.
    pub models: Mutex<ModelFiles>,
    pub version: AtomicI64,
    pub players: AtomicU64,
    /// Rows that found their player's ring full, and that the pipeline has not been told of.
    pub overflow: AtomicU64,
}

impl Shared {
    pub fn assigner(&self) -> Arc<Assigner> {
        self.assigner
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// With no `version`, it is one more than the last.
    pub fn set_experiments(
        &self,
        experiments: Arc<slackline_experiments::Config>,
        version: Option<i64>,
    ) {
        let new = Arc::new(Assigner::new(self.info.clone(), experiments));
        let mut assigner = self.assigner.lock().unwrap_or_else(PoisonError::into_inner);
        *assigner = new;
        let next = self.version.load(Ordering::Relaxed) + 1;
        self.version
            .store(version.unwrap_or(next), Ordering::Relaxed);
    }

    /// The clock of the server's health rows. Players have the game's own clocks.
    pub fn uptime(&self) -> ServerTime {
        ServerTime::new(self.started.elapsed().as_micros() as i64)
    }
}
