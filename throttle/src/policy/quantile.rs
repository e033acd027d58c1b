//! Policies that pick one of a window's needs by its rank.

use std::collections::VecDeque;

use super::{Choice, Key, Kind, Policy, Range, Seen};
use crate::{Micros, PolicySpec, Reason, Timing};

pub(super) const QUANTILE: Kind = Kind {
    name: "quantile",
    about: "a quantile of the needs in a window",
    keys: &[Key::window("800"), share("0.9"), Key::margin("0")],
    build: |spec, timing| ranked(spec, timing, Pick::Quantile(spec.number("quantile"))),
};

pub(super) const SPEEX: Kind = Kind {
    name: "speex",
    about: "Speex-style: the recent need that minimises delay + factor × the share of late ones",
    keys: &[
        Key::window("2000"),
        Key::new(
            "factor",
            Range::Number(0.0, 1e5),
            "500",
            "milliseconds of delay that being late is worth",
        ),
        Key::margin("0"),
    ],
    build: |spec, timing| ranked(spec, timing, Pick::Cheapest(spec.duration("factor"))),
};

pub(super) const fn share(default: &'static str) -> Key {
    Key::new(
        "quantile",
        Range::Number(0.0, 1.0),
        default,
        "the share of needs that the target covers",
    )
}

fn ranked(spec: &PolicySpec, timing: &Timing, pick: Pick) -> Box<dyn Policy> {
    let ticks = timing.ticks_in(spec.duration("window"));
    Box::new(Ranked {
        by_age: VecDeque::with_capacity(ticks),
        by_size: Vec::with_capacity(ticks),
        ticks,
        window: timing.tick * ticks as i64,
        pick,
        margin: spec.duration("margin"),
    })
}

enum Pick {
    Quantile(f64),
    Cheapest(Micros),
}

struct Ranked {
    by_age: VecDeque<Micros>,
    by_size: Vec<Micros>,
    ticks: usize,
    window: Micros,
    pick: Pick,
    margin: Micros,
}

impl Ranked {
    fn push(&mut self, need: Micros) {
        if self.by_age.len() == self.ticks
            && let Some(oldest) = self.by_age.pop_front()
        {
            self.by_size
                .remove(self.by_size.partition_point(|&other| other < oldest));
        }
        self.by_age.push_back(need);
        self.by_size
            .insert(self.by_size.partition_point(|&other| other < need), need);
    }
}

impl Policy for Ranked {
    fn tick(&mut self, seen: &Seen) -> Choice {
        self.push(seen.need);
        let count = self.by_size.len();
        let (late, reason) = match self.pick {
            Pick::Quantile(share) => (
                count - ((share * count as f64).ceil() as usize).clamp(1, count),
                Reason::Quantile,
            ),
            Pick::Cheapest(factor) => {
                let each = factor / count as i64;
                let cost = |&late: &usize| self.by_size[count - 1 - late] + each * late as i64;
                // Giving up on more than half would starve the player for a steady gain.
                let most = count.div_ceil(2);
                let most_gain = self.by_size[count - 1] - self.by_size[count - most];
                let may_pay = |&late: &usize| each * late as i64 <= most_gain;
                (
                    (0..most).take_while(may_pay).min_by_key(cost).unwrap_or(0),
                    Reason::Priced,
                )
            }
        };
        Choice {
            window: Some(self.window),
            risk: Some(late as f32 / count as f32),
            ..Choice::new(self.by_size[count - 1 - late], self.margin, reason)
        }
    }

    fn reset(&mut self) {
        self.by_age.clear();
        self.by_size.clear();
    }
}
