//! Counts what becomes of every record. Reading takes no lock, so it works while a disk hangs.

use std::{
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use slackline_rows::Counts;

use crate::spool::{RecordCount, Spool};

/// Deliveries under way at once: one can be encoded while Postgres works on another.
pub(super) const LANES: usize = 2;

#[derive(Default)]
pub(super) struct Counter {
    intervals: AtomicU64,
    others: AtomicU64,
}

impl Counter {
    pub(super) fn add(&self, records: RecordCount) {
        self.intervals.fetch_add(records.intervals, SeqCst);
        self.others.fetch_add(records.others, SeqCst);
    }

    fn get(&self) -> RecordCount {
        RecordCount::new(self.intervals.load(SeqCst), self.others.load(SeqCst))
    }
}

#[derive(Default)]
pub(super) struct Stats {
    pub(super) produced: Counter,
    pub(super) stored: Counter,
    // The four reasons for which records are dropped.
    pub(super) queue_full: Counter,
    pub(super) spool_full: Counter,
    pub(super) damaged: Counter,
    pub(super) refused: Counter,
    pub(super) failed_deliveries: AtomicU64,
    pub(super) spool_bytes: AtomicU64,
    /// When the oldest segment in the spool was created, and then the one in each lane.
    /// Milliseconds since 1970, or 0 for none.
    created_ms: [AtomicU64; 1 + LANES],
}

/// One reading of the counters, in which `produced` is the sum of the others.
pub(super) struct Totals {
    pub(super) produced: RecordCount,
    pub(super) stored: RecordCount,
    pub(super) waiting: RecordCount,
    /// By the reason's label in the metrics.
    pub(super) dropped: [(&'static str, RecordCount); 4],
}

impl Stats {
    pub(super) fn totals(&self) -> Totals {
        let stored = self.stored.get();
        let dropped = [
            ("queue_full", self.queue_full.get()),
            ("spool_full", self.spool_full.get()),
            ("damaged", self.damaged.get()),
            ("refused", self.refused.get()),
        ];
        // A record is counted as produced before anything else, so that count is read last.
        let produced = self.produced.get();
        let waiting = produced - stored - dropped.iter().map(|&(_, records)| records).sum();
        Totals {
            produced,
            stored,
            waiting,
            dropped,
        }
    }

    /// The totals of interval rows alone.
    pub(super) fn intervals(&self) -> Counts {
        let totals = self.totals();
        Counts {
            produced: totals.produced.intervals,
            stored: totals.stored.intervals,
            waiting: totals.waiting.intervals,
            dropped: totals.dropped.iter().map(|(_, lost)| lost.intervals).sum(),
        }
    }

    pub(super) fn observe(&self, spool: &Spool) {
        self.spool_bytes.store(spool.bytes(), SeqCst);
        let oldest = spool.segments().next().map(|segment| segment.created);
        self.created_ms[0].store(millis(oldest), SeqCst);
    }

    pub(super) fn observe_lane(&self, lane: usize, created: Option<SystemTime>) {
        self.created_ms[1 + lane].store(millis(created), SeqCst);
    }

    /// How long the oldest undelivered segment has waited.
    pub(super) fn lag(&self) -> Duration {
        let created = self.created_ms.iter().map(|created| created.load(SeqCst));
        let oldest = created.filter(|&created| created > 0).min();
        let lag = |oldest| millis(Some(SystemTime::now())).saturating_sub(oldest);
        Duration::from_millis(oldest.map_or(0, lag))
    }
}

fn millis(time: Option<SystemTime>) -> u64 {
    let since = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since.map_or(0, |since| since.as_millis() as u64)
}
