//! A quantile of a histogram that forgets.

use super::{Choice, Key, Kind, Policy, Range, Seen, quantile};
use crate::{Micros, Reason};

const BUCKETS: usize = 128;
const BUCKET: Micros = Micros::millis(4);

pub(super) const NETEQ: Kind = Kind {
    name: "neteq",
    about: "NetEq-style: a quantile of a histogram of the need above the least recent delay",
    keys: &[
        Key::new(
            "memory",
            Range::Duration(16, 600_000),
            "4000",
            "the time in which a sample's weight falls to 1/e",
        ),
        quantile::share("0.95"),
        Key::margin("0"),
    ],
    build: |spec, timing| {
        Box::new(Histogram {
            weights: [0.0; BUCKETS],
            total: 0.0,
            newest: 1.0,
            growth: (timing.tick.ms() / spec.number("memory")).min(10.0).exp() as f32,
            late_share: 1.0 - spec.number("quantile") as f32,
            margin: spec.duration("margin"),
        })
    },
};

/// Each sample weighs more than the last, which forgets without touching every bucket.
struct Histogram {
    weights: [f32; BUCKETS],
    total: f32,
    newest: f32,
    growth: f32,
    late_share: f32,
    margin: Micros,
}

impl Policy for Histogram {
    fn tick(&mut self, seen: &Seen) -> Choice {
        let bucket = ((seen.need - seen.base).get() / BUCKET.get()).clamp(0, BUCKETS as i64 - 1);
        self.weights[bucket as usize] += self.newest;
        self.newest *= self.growth;
        self.total += self.newest / self.growth;
        if self.newest > 1e3 {
            for weight in &mut self.weights {
                *weight = if *weight > 1e-9 {
                    *weight / self.newest
                } else {
                    0.0
                };
            }
            (self.total, self.newest) = (self.weights.iter().sum(), 1.0);
        }
        let mut late = 0.0;
        let covered = self.weights.iter().rposition(|weight| {
            late += weight;
            late > self.late_share * self.total
        });
        let need = seen.base + BUCKET * (covered.unwrap_or(0) as i64 + 1);
        Choice::new(need, self.margin, Reason::Quantile)
    }

    fn reset(&mut self) {
        (self.weights, self.total, self.newest) = ([0.0; BUCKETS], 0.0, 1.0);
    }
}
