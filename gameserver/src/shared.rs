//! What all of a server's threads see.

use std::sync::{
    Arc, PoisonError, RwLock,
    atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
};

use slackline_fleet::Assigner;
use slackline_throttle::ServerTime;

use crate::{Options, StartError, clock::Clock, metrics::Metrics};

pub(crate) struct Shared {
    pub(crate) clock: Clock,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) is_stopping: AtomicBool,
    assigner: RwLock<Arc<Assigner>>,
    last_tick: AtomicI64,
}

impl Shared {
    pub(crate) fn new(options: &Options, assigner: Assigner) -> Result<Self, StartError> {
        Ok(Self {
            clock: Clock::start(),
            metrics: Arc::new(Metrics::new(&options.registry)?),
            is_stopping: AtomicBool::new(false),
            assigner: RwLock::new(Arc::new(assigner)),
            last_tick: AtomicI64::new(0),
        })
    }

    pub(crate) fn assigner(&self) -> Arc<Assigner> {
        self.assigner
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// For the tick, which must not wait for the lock, and asks again after the next tick.
    pub(crate) fn try_assigner(&self) -> Option<Arc<Assigner>> {
        self.assigner.try_read().ok().map(|it| it.clone())
    }

    pub(crate) fn set_assigner(&self, assigner: Assigner) {
        *self
            .assigner
            .write()
            .unwrap_or_else(PoisonError::into_inner) = Arc::new(assigner);
    }

    pub(crate) fn ticked(&self, at: ServerTime) {
        self.last_tick.store(at.get(), Relaxed);
    }

    /// In microseconds.
    pub(crate) fn since_last_tick(&self) -> i64 {
        self.clock.micros() - self.last_tick.load(Relaxed)
    }
}
