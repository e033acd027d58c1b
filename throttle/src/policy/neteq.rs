//! A quantile of a histogram that forgets.

use super::interface::{Choice, Kind, Observation, Policy};
use super::keys::{Key, MARGIN, QUANTILE, Range};
use crate::{Micros, Reason};

const BUCKETS: usize = 128;
const BUCKET: Micros = Micros::millis(4);

pub(super) const NETEQ: Kind = Kind {
    name: "neteq",
    about: "NetEq-style: a quantile of a histogram of the need above the recent min delay",
    keys: &[
        Key::new("memory", Range::Ms(16, 600_000), "4000")
            .about("the time in which a sample's weight falls to 1/e"),
        QUANTILE.with_default("0.95"),
        MARGIN,
    ],
    build: |params, timing| {
        Box::new(Histogram {
            weights: [0.0; BUCKETS],
            total: 0.0,
            newest: 1.0,
            growth: (timing.tick.ms() / params.number("memory")).min(10.0).exp() as f32,
            late_share: 1.0 - params.number("quantile") as f32,
            margin: params.duration("margin"),
        })
    },
};

/// A sample's weight should fall by `exp(−tick / memory)` on each tick. Only ratios of weights
/// matter, so each new sample instead weighs more than the last by the inverse, `growth`. That
/// touches one bucket a tick, and all are rescaled when the weights get large.
struct Histogram {
    weights: [f32; BUCKETS],
    total: f32,
    /// The weight of the next sample.
    newest: f32,
    growth: f32,
    late_share: f32,
    margin: Micros,
}

impl Policy for Histogram {
    fn tick(&mut self, seen: &Observation) -> Choice {
        let bucket = (seen.need - seen.min_delay).get() / BUCKET.get();
        self.weights[bucket.clamp(0, BUCKETS as i64 - 1) as usize] += self.newest;
        self.newest *= self.growth;
        self.total += self.newest / self.growth;
        if self.newest > 1e3 {
            for weight in &mut self.weights {
                // Zero, and not a subnormal number, which would be slow.
                *weight = if *weight > 1e-9 { *weight } else { 0.0 } / self.newest;
            }
            (self.total, self.newest) = (self.weights.iter().sum(), 1.0);
        }
        let mut late = 0.0;
        let covered = self.weights.iter().rposition(|weight| {
            late += weight;
            late > self.late_share * self.total
        });
        let need = seen.min_delay + BUCKET * (covered.unwrap_or(0) as i64 + 1);
        Choice::new(need, self.margin, Reason::Quantile)
    }

    fn reset(&mut self) {
        (self.weights, self.total, self.newest) = ([0.0; BUCKETS], 0.0, 1.0);
    }
}
