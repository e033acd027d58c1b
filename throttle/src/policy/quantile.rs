//! Policies that pick one of a window's needs by its rank.

use std::collections::VecDeque;

use super::interface::{Choice, Kind, Observation, Policy};
use super::keys::{self, Key, MARGIN, Params, Range, WINDOW};
use crate::{Micros, Reason, Timing};

pub(super) const QUANTILE: Kind = Kind {
    name: "quantile",
    about: "a quantile of the needs in a window",
    keys: &[WINDOW.with_default("800"), keys::QUANTILE, MARGIN],
    build: |params, timing| build(params, timing, Pick::Quantile(params.number("quantile"))),
};

pub(super) const SPEEX: Kind = Kind {
    name: "speex",
    about: "Speex-style: the recent need that minimises delay + factor × the share of late ones",
    keys: &[WINDOW.with_default("2000"), FACTOR, MARGIN],
    build: |params, timing| build(params, timing, Pick::Cheapest(params.duration("factor"))),
};

const FACTOR: Key = Key::new("factor", Range::Number(0.0, 1e5), "500")
    .about("milliseconds of delay that being late is worth");

fn build(params: &Params, timing: &Timing, pick: Pick) -> Box<dyn Policy> {
    let ticks = timing.ticks_in(params.duration("window"));
    Box::new(Ranked {
        origin: Micros::ZERO,
        by_age: VecDeque::with_capacity(ticks),
        by_size: Vec::with_capacity(ticks),
        ticks,
        window: timing.tick * ticks as i64,
        pick,
        margin: params.duration("margin"),
    })
}

enum Pick {
    /// The need that covers this share of the window's.
    Quantile(f64),
    /// The need with the min of `need + factor × the share of needs above it`.
    Cheapest(Micros),
}

/// Needs are kept as 32-bit microseconds above `origin`, to touch less memory.
struct Ranked {
    origin: Micros,
    by_age: VecDeque<i32>,
    by_size: Vec<i32>,
    ticks: usize,
    window: Micros,
    pick: Pick,
    margin: Micros,
}

impl Ranked {
    fn push(&mut self, need: Micros) {
        let need = i32::try_from((need - self.origin).get()).unwrap_or_else(|_| {
            // The two clocks have drifted apart by half an hour.
            self.reset();
            self.origin = need;
            0
        });
        let oldest = (self.by_age.len() == self.ticks).then(|| self.by_age.pop_front());
        self.by_age.push_back(need);
        // Counting streams through memory, where a binary search would wait for it at each step.
        let rank = |of: i32| -> usize {
            let below = self.by_size.iter().map(|&other| u32::from(other < of));
            below.sum::<u32>() as usize
        };
        let to = rank(need);
        let Some(from) = oldest.flatten().map(rank) else {
            return self.by_size.insert(to, need);
        };
        if from < to {
            self.by_size.copy_within(from + 1..to, from);
            self.by_size[to - 1] = need;
        } else {
            self.by_size.copy_within(to..from, to + 1);
            self.by_size[to] = need;
        }
    }

    /// The need that leaves the `late` largest uncovered.
    fn need(&self, late: usize) -> Micros {
        self.origin + Micros::new(self.by_size[self.by_size.len() - 1 - late].into())
    }
}

impl Policy for Ranked {
    fn tick(&mut self, seen: &Observation) -> Choice {
        self.push(seen.need);
        let count = self.by_size.len();
        let (late, reason) = match self.pick {
            Pick::Quantile(share) => {
                let covered = (share * count as f64).ceil() as usize;
                (count - covered.clamp(1, count), Reason::Quantile)
            }
            Pick::Cheapest(factor) => {
                let each = factor / count as i64;
                let cost = |&late: &usize| self.need(late) + each * late as i64;
                // Giving up on more than half would starve the player for a steady gain.
                let max_late = count.div_ceil(2);
                let max_gain = self.need(0) - self.need(max_late - 1);
                let may_pay = |&late: &usize| each * late as i64 <= max_gain;
                let cheapest = (0..max_late).take_while(may_pay).min_by_key(cost);
                (cheapest.unwrap_or(0), Reason::Priced)
            }
        };
        Choice {
            window: Some(self.window),
            risk: Some(late as f32 / count as f32),
            ..Choice::new(self.need(late), self.margin, reason)
        }
    }

    fn reset(&mut self) {
        self.by_age.clear();
        self.by_size.clear();
    }
}
