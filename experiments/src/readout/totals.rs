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
    /// When the player was exposed: their first exposure or row in the phase, in microseconds
    /// since 1970.
    pub first_us: i64,
    /// When the last of the summed rows began.
    pub last_us: i64,
    /// Whether they played between 24 and 48 hours after `first_us`; `None` until that is over.
    pub returned: Option<bool>,
    /// The whole unit's numerator and denominator for each of the experiment's outcomes. A
    /// denominator of 0 leaves the unit out.
    pub outcomes: Vec<[f64; 2]>,
}

/// Sums of the columns of `player_totals` that have the same names.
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
        "windows",
        "sessions",
        "silent_ends",
        "rows_lost",
        "flagged_windows",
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
        self.observe(metric, prices)?.own()
    }

    /// Adds `other`'s sums to these.
    pub fn add(&mut self, other: &Self) {
        self.0 = std::array::from_fn(|column| self.0[column] + other.0[column]);
    }

    /// Whether a server caught the client cheating.
    pub(super) fn is_flagged(&self) -> bool {
        let [.., flagged_windows] = self.0;
        flagged_windows > 0.0
    }

    /// The share of the player's rows that never reached the database.
    pub(super) fn lost_share(&self) -> f64 {
        let [.., windows, _, _, lost, _] = self.0;
        lost.max(0.0) / (windows + lost).max(1.0)
    }

    /// One player's numerator and denominator. `None` for a metric that rows do not hold.
    pub(crate) fn observe(&self, metric: Metric, prices: [f64; 2]) -> Option<Observation> {
        let [commands, extrapolated, predicted, mispredictions, rest @ ..] = self.0;
        let [buffering_us, played_us, offset_moved_us, rest @ ..] = rest;
        let [frames, world_buffering_us, world_us, rest @ ..] = rest;
        let [world_extrapolated_us, windows, sessions, silent_ends, ..] = rest;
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
            Metric::PlayTime => (played_us / 1e6, 1.0),
            Metric::Sessions => (sessions, 1.0),
            // A session may have begun before the phase or the range, but whoever has a row had one.
            Metric::SilentEnds => (silent_ends, sessions.max(silent_ends).max(windows.min(1.0))),
            Metric::NextDayReturn | Metric::Outcome(_) => return None,
        };
        Some(Observation::ratio(numerator, denominator))
    }
}

/// Whether a metric says how play went, for each command or unit of time. The others say who
/// stayed and what they did, so they count a player who left no rows too.
pub(super) fn is_rate(metric: Metric) -> bool {
    use Metric::{NextDayReturn, Outcome, PlayTime, Sessions, SilentEnds};
    !matches!(
        metric,
        PlayTime | Sessions | NextDayReturn | SilentEnds | Outcome(_)
    )
}
