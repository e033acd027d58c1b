//! The period of a link's spikes, such as a Wi-Fi scan's, from which the next can be foreseen.

use super::math::{log2, squash};

/// Rises closer together than this many steps belong to one spike.
const APART: f32 = 12.0;
/// A minute, in steps. Longer ago is the same as never.
const LONG_AGO: f32 = 4096.0;

/// Times are in steps.
pub(super) struct Spikes {
    threshold: f32,
    since_start: f32,
    since_end: f32,
    /// From the start of the spike before the last to the start of the last.
    gap: f32,
    /// How alike successive gaps have been, from 0 to 1.
    regularity: f32,
    height: f32,
}

impl Spikes {
    /// Follows rises of more than `threshold` milliseconds.
    pub fn new(threshold: f32) -> Self {
        Self {
            threshold,
            since_start: LONG_AGO,
            since_end: LONG_AGO,
            gap: LONG_AGO,
            regularity: 0.0,
            height: 0.0,
        }
    }

    pub fn push(&mut self, rise: f32) {
        self.since_start = (self.since_start + 1.0).min(LONG_AGO);
        self.since_end = (self.since_end + 1.0).min(LONG_AGO);
        if rise <= self.threshold {
            return;
        }
        if self.since_end > APART {
            let gap = self.since_start;
            let alike = gap < LONG_AGO && (gap - self.gap).abs() <= 2.0 + 0.05 * gap;
            self.regularity = 0.5 * (self.regularity + f32::from(alike)) + 1e-9;
            (self.gap, self.since_start, self.height) = (gap, 0.0, 0.0);
        }
        self.since_end = 0.0;
        self.height = self.height.max(rise);
    }

    pub fn features(&self) -> [f32; 5] {
        // Near 1 in the half second before the next spike is due, while there is time to slew.
        let early = (self.gap - self.since_start - 12.0) / 20.0;
        let due = f32::from(self.gap < LONG_AGO) / (1.0 + early * early);
        [
            log2(1.0 + self.since_end) / 4.0 - 1.5,
            log2(self.gap) / 4.0 - 2.0,
            squash(self.height) / 2.0,
            due,
            2.0 * due * self.regularity,
        ]
    }
}
