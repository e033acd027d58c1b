//! What a forecast trades against what: the prices, and how fast the clock may move.

use super::math::larger;
use crate::{PredictWhen, Timing};

/// Prices are milliseconds of buffering.
#[derive(Clone, Copy, Debug)]
pub struct CostModel {
    /// The price of a predicted command.
    pub price: f64,
    /// The price of an extrapolated one, which is no higher.
    pub extrapolation: f64,
    /// How many milliseconds late a command may be and still be only extrapolated.
    pub allowance: f64,
    /// As [`Timing::slew`].
    pub slew: f64,
}

impl CostModel {
    /// For a client that runs under `timing`.
    pub fn new(price: f64, extrapolation: Option<f64>, timing: &Timing) -> Self {
        // Under the rule `run`, a client that stays a little late is soon predicted, so only the
        // start of each run is cheap. That is too little to steer for.
        let can_stay_late = timing.predict_when != PredictWhen::Run && timing.extrapolate > 0;
        Self {
            price,
            extrapolation: extrapolation
                .filter(|_| can_stay_late)
                .map_or(price, |it| it.min(price)),
            allowance: timing.quantum.ms() * f64::from(timing.extrapolate),
            slew: timing.slew,
        }
    }

    /// The cost of a command that arrives `slack` milliseconds before it is due.
    #[inline]
    pub(super) fn cost(&self, slack: f32) -> f32 {
        let late = |by: f64, price: f64| {
            if slack < -by as f32 {
                price as f32
            } else {
                0.0
            }
        };
        larger(slack, 0.0)
            + late(0.0, self.extrapolation)
            + late(self.allowance, self.price - self.extrapolation)
    }

    /// The slope of that cost. It is taken over 3 ms, since the cost itself moves in jumps.
    #[inline]
    pub(super) fn slope(&self, slack: f32) -> f32 {
        (self.cost(slack + 1.5) - self.cost(slack - 1.5)) / 3.0
    }
}
