//! What one unit adds to a metric.

/// One unit's sums: numerator and denominator, and the same from before the experiment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Observation(pub(super) [f64; 4]);

impl Observation {
    /// For a metric that is the sum of all numerators over the sum of all denominators.
    pub fn ratio(numerator: f64, denominator: f64) -> Self {
        Self([numerator, denominator, 0.0, 0.0])
    }

    /// For a metric that is the mean over units.
    pub fn value(value: f64) -> Self {
        Self::ratio(value, 1.0)
    }

    /// Adds what the unit did before the experiment began.
    pub fn with_earlier(self, earlier: Self) -> Self {
        Self([self.0[0], self.0[1], earlier.0[0], earlier.0[1]])
    }

    pub(super) fn earlier(self) -> Self {
        Self::ratio(self.0[2], self.0[3])
    }

    /// The unit's share of the metric's numerator.
    pub fn numerator(self) -> f64 {
        self.0[0]
    }

    /// The unit's weight in the metric.
    pub fn denominator(self) -> f64 {
        self.0[1]
    }

    /// The metric for this unit alone, if it has a denominator.
    pub fn own(self) -> Option<f64> {
        Some(self.0[0] / self.0[1]).filter(|value| value.is_finite())
    }
}
