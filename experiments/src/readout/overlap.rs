//! The time in which an arm and the control both ran, judged by their rows.

use std::{cmp::Reverse, collections::BinaryHeap};

use serde::Serialize;

/// How many of an arm's earliest and latest units are remembered.
const KEPT: usize = 1_024;

/// One unit in this many may go on after its arm has stopped, on a server that was cut off.
const STRAGGLERS: u64 = 50;

/// An arm's end is moved back past one of its own units only if that leaves this many more of the
/// other arm's units after the end.
const STRAGGLER_COST: f64 = 4.0;

/// What it takes to believe that an arm stopped before the other.
#[derive(Clone, Copy)]
struct Proof {
    /// The other arm has more than this many units…
    units: f64,
    /// …that went on for this much longer.
    margin_us: i64,
}

/// A pause is known to have happened, so the rows only say when.
const WHEN_PAUSED: Proof = Proof {
    units: 0.0,
    margin_us: 10_000_000,
};

/// In arms that ran alike, 16 units of one outlast all of the other about once in 65,000 times.
/// The margin is two of a calm player's rows.
const WHEN_RUNNING: Proof = Proof {
    units: 15.0,
    margin_us: 120_000_000,
};

/// A range of time, in microseconds since 1970. `None` leaves that end open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Span {
    /// Rows that began at or after this time.
    pub since_us: Option<i64>,
    /// And before this one.
    pub until_us: Option<i64>,
}

/// The greatest of some times.
#[derive(Clone, Debug, Default)]
struct Latest {
    units: u64,
    times: BinaryHeap<Reverse<i64>>,
}

impl Latest {
    fn add(&mut self, time: i64) {
        self.units += 1;
        self.times.push(Reverse(time));
        if self.times.len() > KEPT {
            self.times.pop();
        }
    }

    fn descending(&self) -> Vec<i64> {
        let times = self.times.clone().into_sorted_vec();
        times.into_iter().map(|time| time.0).collect()
    }

    /// The last time of this arm, if `other` is shown to go on after it.
    fn end_before(&self, other: &Self, proof: Proof) -> Option<i64> {
        let others = other.descending();
        // A larger arm has more of the latest units by chance.
        let weight = (self.units as f64 / other.units as f64).min(1.0);
        let candidates = (0..=self.units / STRAGGLERS).zip(self.descending());
        let mut best = (proof.units, None);
        for (stragglers, end) in candidates {
            let later = others.partition_point(|&it| it > end.saturating_add(proof.margin_us));
            let score = later as f64 * weight - stragglers as f64 * STRAGGLER_COST;
            if score > best.0 {
                best = (score, Some(end));
            }
        }
        best.1
    }
}

/// When one arm's units began and ended.
#[derive(Clone, Debug, Default)]
pub(super) struct Edges {
    /// Negated, so that the earliest are the greatest.
    starts: Latest,
    ends: Latest,
}

impl Edges {
    pub fn add(&mut self, first_us: i64, last_us: i64) {
        self.starts.add(first_us.saturating_neg());
        self.ends.add(last_us);
    }

    /// The part of `whole` in which both arms ran, if that is not all of it. Each comes with
    /// whether it is paused.
    pub fn shared(arms: [(&Self, bool); 2], whole: Span) -> Option<Span> {
        let mut span = whole;
        for [(one, paused), (other, _)] in [arms, [arms[1], arms[0]]] {
            let start = one.starts.end_before(&other.starts, WHEN_RUNNING);
            span.since_us = span.since_us.max(start.map(i64::saturating_neg));
            let proof = if paused { WHEN_PAUSED } else { WHEN_RUNNING };
            let end = one.ends.end_before(&other.ends, proof);
            let ends = [span.until_us, end.map(|end| end.saturating_add(1))];
            span.until_us = ends.into_iter().flatten().min();
        }
        (span != whole).then_some(span)
    }
}
