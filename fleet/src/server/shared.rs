//! What a server's threads have in common.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use parking_lot::Mutex;
use slackline_session::{Config, ServerTime};

use crate::{Assigner, ServerInfo};

pub(super) struct Shared {
    pub info: ServerInfo,
    pub config: Config,
    pub version: AtomicI64,
    pub players: AtomicU64,
    started: Instant,
    /// Never locked on the tick.
    assigner: Mutex<Arc<Assigner>>,
}

impl Shared {
    pub fn new(info: ServerInfo, config: Config) -> Self {
        let assigner = Assigner::new(info.clone(), slackline_experiments::Config::default());
        Self {
            info,
            config,
            version: 0.into(),
            players: 0.into(),
            started: Instant::now(),
            assigner: Mutex::new(Arc::new(assigner)),
        }
    }

    pub fn assigner(&self) -> Arc<Assigner> {
        self.assigner.lock().clone()
    }

    /// With no `version`, it is one more than the last.
    pub fn set_experiments(
        &self,
        experiments: Arc<slackline_experiments::Config>,
        version: Option<i64>,
    ) {
        let new = Arc::new(Assigner::new(self.info.clone(), experiments));
        let mut assigner = self.assigner.lock();
        *assigner = new;
        let next = self.version.load(Relaxed) + 1;
        self.version.store(version.unwrap_or(next), Relaxed);
    }

    /// The clock of the server's health rows. Players have the game's own clocks.
    pub fn uptime(&self) -> ServerTime {
        ServerTime::new(self.started.elapsed().as_micros() as i64)
    }
}
