//! Counts what becomes of every record. Reading it takes no lock, so a hung disk cannot hide.

use std::{
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use slackline_rows::Counts;

use crate::spool::{Spool, Tally};

/// Why records were dropped.
#[derive(Clone, Copy)]
pub(super) enum Loss {
    QueueFull,
    SpoolFull,
    Damaged,
    Refused,
}

impl Loss {
    pub(super) const ALL: [Self; 4] = [
        Self::QueueFull,
        Self::SpoolFull,
        Self::Damaged,
        Self::Refused,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::QueueFull => "queue_full",
            Self::SpoolFull => "spool_full",
            Self::Damaged => "damaged",
            Self::Refused => "refused",
        }
    }
}

#[derive(Default)]
struct Counter([AtomicU64; 2]);

impl Counter {
    fn add(&self, tally: Tally) {
        self.0[0].fetch_add(tally.windows, SeqCst);
        self.0[1].fetch_add(tally.others, SeqCst);
    }

    fn get(&self) -> Tally {
        Tally {
            windows: self.0[0].load(SeqCst),
            others: self.0[1].load(SeqCst),
        }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    produced: Counter,
    stored: Counter,
    lost: [Counter; Loss::ALL.len()],
    pub(super) failures: AtomicU64,
    pub(super) spool_bytes: AtomicU64,
    /// When the oldest segment in the spool was begun, and then each that is out for delivery.
    /// Milliseconds since 1970, or 0 for none.
    begun_ms: [AtomicU64; 1 + super::shipper::LANES],
}

/// Counts that add up.
pub(super) struct Balance {
    pub(super) produced: Tally,
    pub(super) stored: Tally,
    pub(super) waiting: Tally,
    pub(super) lost: [Tally; Loss::ALL.len()],
}

impl Ledger {
    pub(super) fn produce(&self, tally: Tally) {
        self.produced.add(tally);
    }

    pub(super) fn store(&self, tally: Tally) {
        self.stored.add(tally);
    }

    pub(super) fn lose(&self, tally: Tally, why: Loss) {
        self.lost[why as usize].add(tally);
    }

    pub(super) fn balance(&self) -> Balance {
        // A record is counted as produced before anything else, so that count is read last.
        let (stored, lost) = (self.stored.get(), self.lost.each_ref().map(Counter::get));
        let produced = self.produced.get();
        Balance {
            produced,
            stored,
            lost,
            waiting: produced - stored - lost.into_iter().sum(),
        }
    }

    pub(super) fn waiting(&self) -> Tally {
        self.balance().waiting
    }

    pub(super) fn windows(&self) -> Counts {
        let balance = self.balance();
        let mut counts = Counts::default();
        counts.produced = balance.produced.windows;
        counts.stored = balance.stored.windows;
        counts.waiting = balance.waiting.windows;
        counts.dropped = balance.lost.iter().map(|lost| lost.windows).sum();
        counts
    }

    pub(super) fn observe(&self, spool: &Spool) {
        self.spool_bytes.store(spool.bytes(), SeqCst);
        self.begun_ms[0].store(millis(spool.oldest()), SeqCst);
    }

    pub(super) fn observe_lane(&self, lane: usize, begun: Option<SystemTime>) {
        self.begun_ms[1 + lane].store(millis(begun), SeqCst);
    }

    /// How long the oldest undelivered segment has waited.
    pub(super) fn lag(&self) -> Duration {
        let begun = self.begun_ms.iter().map(|begun| begun.load(SeqCst));
        let oldest = begun.filter(|&begun| begun > 0).min();
        let lag = |oldest| millis(Some(SystemTime::now())).saturating_sub(oldest);
        Duration::from_millis(oldest.map_or(0, lag))
    }
}

fn millis(time: Option<SystemTime>) -> u64 {
    let since = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since.map_or(0, |since| since.as_millis() as u64)
}
