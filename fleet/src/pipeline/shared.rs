//! What the pipeline's threads share.

use std::{
    cell::Cell,
    sync::{atomic::AtomicBool, mpsc::SyncSender},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use slackline_rows::{Record, Sink};
use tokio::sync::Notify;

use super::stats::Stats;
use crate::spool::{RecordCount, Spool};

/// The pipeline's bounds.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Records that can wait for the spool; 32,768 by default.
    pub queue: usize,
    /// The most that this process keeps on disk; 1 GiB by default.
    pub spool_bytes: u64,
    /// The longest that a record waits before it is written to disk; a second by default.
    pub flush_interval: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            queue: 32_768,
            spool_bytes: 1 << 30,
            flush_interval: Duration::from_secs(1),
        }
    }
}

pub(super) struct Shared {
    pub(super) limits: Limits,
    pub(super) stats: Stats,
    /// The tick's end of the queue. `None` in the queue ends the spooler.
    pub(super) queue: SyncSender<Option<Record>>,
    pub(super) spool: Mutex<Spool>,
    /// Tells the shipper that the spool has something.
    pub(super) spooled: Notify,
    /// Set once the last records are spooled, so that a retry does not wait long.
    pub(super) finishing: AtomicBool,
}

impl Shared {
    /// What is already in `spool` counts as produced.
    pub(super) fn new(limits: Limits, queue: SyncSender<Option<Record>>, spool: Spool) -> Self {
        let stats = Stats::default();
        (stats.produced).add(spool.segments().map(|segment| segment.records).sum());
        stats.observe(&spool);
        Self {
            limits,
            stats,
            queue,
            spool: spool.into(),
            spooled: Notify::new(),
            finishing: false.into(),
        }
    }
}

impl Sink for Shared {
    fn offer(&self, record: Record) -> bool {
        let one = RecordCount::one(&record);
        self.stats.produced.add(one);
        let queued = self.queue.try_send(Some(record)).is_ok();
        if !queued {
            self.stats.queue_full.add(one);
        }
        queued
    }
}

/// Logs at most one warning a minute. It holds the time of the last.
#[derive(Default)]
pub(super) struct Warnings(pub(super) Cell<Option<Instant>>);

impl Warnings {
    pub(super) fn warn(&self, message: impl std::fmt::Display) {
        let last = self.0.get();
        if last.is_none_or(|last| last.elapsed().as_secs() >= 60) {
            self.0.set(Some(Instant::now()));
            tracing::warn!("{message}");
        }
    }
}
