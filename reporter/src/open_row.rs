//! Sums up a player's calm intervals into one row, and tells them from those that keep their own.

use slackline_rows::{Counters, SignalKind, Window};

/// A row holds only intervals that began in one UTC minute. Totals by minute are then the same as
/// with a row for each interval, and a killed server loses at most this much of a player.
const MINUTE_US: i64 = 60_000_000;
/// An interval is bad from this share of starved commands: 400 ms of 5 s. On the bots' default
/// links that is one interval in 200, and 5% would be one in 30.
const BAD_SHARE: f64 = 0.08;

/// Whether someone who looks into this player's play would want to see this interval on its own.
///
/// A server's hitch is not held against it: that would multiply every player's rows just when the
/// server is overloaded, and its health rows show the hitch.
pub(crate) fn is_bad(counters: &Counters) -> bool {
    let starved = counters.starved().saturating_sub(counters.blamed_server);
    let was_interrupted = counters.away_us > 0 || counters.resyncs > 0 || counters.silent_ends > 0;
    was_interrupted || f64::from(starved) >= BAD_SHARE * f64::from(counters.commands)
}

/// A row that can still take intervals.
pub(crate) struct OpenRow {
    row: Window,
    /// The kind of signal in each of its intervals.
    kinds: Vec<SignalKind>,
}

impl OpenRow {
    pub fn new(first: Window) -> Self {
        Self {
            kinds: vec![first.signal_kind],
            row: first,
        }
    }

    /// Whether an interval that begins at `time_us` is in this row's minute.
    pub fn covers(&self, time_us: i64) -> bool {
        time_us.div_euclid(MINUTE_US) == self.row.time_us.div_euclid(MINUTE_US)
    }

    /// Whether `next`, the row of one interval, can be part of this one.
    pub fn takes(&self, next: &Window) -> bool {
        self.covers(next.time_us)
            && next.flagged == self.row.flagged
            && next.subject == self.row.subject
    }

    pub fn add(&mut self, next: Window) {
        self.row.counters.merge(&next.counters);
        self.row.intervals = self.row.intervals.saturating_add(1);
        self.row.decision = next.decision;
        self.kinds.push(next.signal_kind);
    }

    pub fn close(self) -> Window {
        let count = |kind: &&SignalKind| self.kinds.iter().filter(|it| it == kind).count();
        let commonest = self.kinds.iter().max_by_key(count);
        Window {
            signal_kind: commonest.copied().unwrap_or_default(),
            ..self.row
        }
    }
}
