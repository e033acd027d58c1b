//! The constant offset that would have cost least lately, from a histogram of needs.

use super::cost_model::CostModel;
use super::math::{log2, smaller};
use crate::period::sum;

const BINS: usize = 64;
/// Bins for each doubling of `SCALE` plus the need. The first is 0.5 ms wide, and
/// the last ends at 1 s.
const PER_OCTAVE: f32 = 8.0;
const SCALE: f32 = 4.0;

/// All times are milliseconds above the link's min delay.
pub(super) struct Histogram {
    weights: [f32; BINS],
    /// The highest recent need in each bin.
    tops: [f32; BINS],
}

impl Histogram {
    pub fn new() -> Self {
        Self {
            weights: [0.0; BINS],
            tops: [0.0; BINS],
        }
    }

    pub fn push(&mut self, need: f32) {
        let bin = ((log2(1.0 + need.max(0.0) / SCALE) * PER_OCTAVE) as usize).min(BINS - 1);
        self.weights[bin] += 1.0;
        self.tops[bin] = self.tops[bin].max(need);
    }

    /// Keeps the share `keep` of each bin's weight, and empties a bin that has next to none left.
    pub fn fade(&mut self, keep: f32) {
        for (weight, top) in self.weights.iter_mut().zip(&mut self.tops) {
            (*weight, *top) = if *weight > 0.02 {
                (*weight * keep, *top)
            } else {
                (0.0, 0.0)
            };
        }
    }

    /// The offset of least cost. The cost falls only where a bin's commands become on time, or
    /// escape being predicted, so those are the candidates.
    pub fn cheapest(&self, cost_model: &CostModel) -> f32 {
        let cost = |offset: f32| -> f32 {
            let terms: [f32; BINS] = std::array::from_fn(|bin| {
                self.weights[bin] * cost_model.cost(offset - self.tops[bin])
            });
            sum(&terms, |term| term)
        };
        let shifts = [0.0, cost_model.allowance as f32];
        let shifts = &shifts[..1 + usize::from(cost_model.extrapolation < cost_model.price)];
        let mut best = (f32::MAX, 0.0);
        for (&weight, &top) in self.weights.iter().zip(&self.tops) {
            for shift in shifts.iter().filter(|_| weight > 0.0) {
                let offset = (top - shift).max(0.0);
                best = smaller(best, (cost(offset), offset));
            }
        }
        best.1
    }
}
