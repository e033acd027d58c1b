//! How long a target takes to show in the offset that the client reports: about a round trip.
//!
//! A model of the client's clock follows each target at once. The lag is the age at which that
//! model best matches the real offset.

use super::math::{index_of_min, toward};

/// The longest lag that is told apart, in the experts' rounds: a quarter of a second.
pub(super) const MAX_LAG: usize = 8;

#[derive(Default)]
pub(super) struct Lag {
    has_started: bool,
    /// The model's offset in milliseconds, newest first.
    offsets: [f32; MAX_LAG],
    /// The mean distance of each of those from the real offset, over about 8 s.
    errors: [f32; MAX_LAG],
}

impl Lag {
    /// Takes the last round's `target` and the `offset` now reported, and returns the lag in rounds,
    /// from 1. The clock moves at most `max_move` a round.
    pub fn update(&mut self, target: f32, offset: f32, max_move: f32) -> usize {
        if !std::mem::replace(&mut self.has_started, true) {
            self.offsets = [offset; MAX_LAG];
        }
        self.offsets.copy_within(..MAX_LAG - 1, 1);
        self.offsets[0] = toward(self.offsets[1], target, max_move);
        for (error, modelled) in self.errors.iter_mut().zip(self.offsets) {
            *error += ((modelled - offset).abs() + 1e-6 - *error) / 256.0;
        }
        1 + index_of_min(&self.errors)
    }
}
