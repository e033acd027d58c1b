//! The sums that a readout is made from.

use crate::{Metric, stats::Observation};

/// One player's sums in one unit, arm and cohort, on one platform.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlayerTotals {
    /// The unit of assignment: the player again, or the match.
    pub unit: String,
    /// The player.
    pub player: String,
    /// The arm's name.
    pub arm: String,
    /// The cohort's name.
    pub cohort: String,
    /// The player's platform.
    pub platform: String,
    /// Whether the player is a tester.
    pub forced: bool,
    /// All zero for a player who was exposed and left no rows.
    pub totals: Totals,
    /// From before the experiment began; all zero for a new player.
    pub earlier: Totals,
}

/// Sums of the columns of `player_windows` that have the same names.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals([f64; Totals::COLUMNS.len()]);

impl Totals {
    /// The columns that metrics are made of.
    pub const COLUMNS: &[&str] = &[
        "commands",
        "extrapolated",
        "predicted",
        "mispredictions",
        "buffering_us",
        "played_us",
        "offset_moved_us",
        "world_frames",
        "world_buffering_us",
        "world_us",
        "world_extrapolated_us",
    ];

    /// Takes sums in the order of [`COLUMNS`](Self::COLUMNS). Those left out at the end are zero.
    pub fn new(sums: &[f64]) -> Self {
        Self(std::array::from_fn(|at| {
            sums.get(at).copied().unwrap_or(0.0)
        }))
    }

    /// Commands that fell due.
    pub fn commands(&self) -> f64 {
        self.0[0]
    }

    /// A metric's value, when an extrapolated and a predicted command cost `prices` milliseconds.
    pub fn value(&self, metric: Metric, prices: [f64; 2]) -> Option<f64> {
        self.observe(metric, prices).own()
    }

    /// Adds `other`'s sums to these.
    pub fn add(&mut self, other: &Self) {
        self.0 = std::array::from_fn(|column| self.0[column] + other.0[column]);
    }

    pub(super) fn observe(&self, metric: Metric, prices: [f64; 2]) -> Observation {
        let [commands, extrapolated, predicted, mispredictions, rest @ ..] = self.0;
        let [buffering_us, played_us, offset_moved_us, world @ ..] = rest;
        let [frames, world_buffering_us, world_us, world_extrapolated_us] = world;
        let starved = extrapolated + predicted;
        let starving_ms = prices[0] * extrapolated + prices[1] * predicted;
        let (numerator, denominator) = match metric {
            Metric::Cost => (buffering_us / 1e3 + starving_ms, commands),
            Metric::Starved => (starved, commands),
            Metric::Extrapolated => (extrapolated, commands),
            Metric::Predicted => (predicted, commands),
            Metric::Mispredicted => (mispredictions, commands),
            Metric::Buffering => (buffering_us / 1e3, commands),
            Metric::Dilation => (offset_moved_us, played_us),
            Metric::WorldBuffering => (world_buffering_us / 1e3, frames),
            Metric::WorldExtrapolated => (world_extrapolated_us, world_us),
            _ => (0.0, 0.0),
        };
        Observation::ratio(numerator, denominator)
    }
}
