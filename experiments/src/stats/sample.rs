//! Ratio metrics by the delta method, with CUPED.

use super::{Comparison, Method, comparison::Estimate};

/// CUPED needs this many units with earlier play in each arm. With fewer, the earlier ratio is too
/// rough for the delta method.
const MIN_WITH_EARLIER: u64 = 20;

/// A variance below this share of the terms that cancelled to give it is only rounding error.
const ROUNDING: f64 = 1e-12;

/// Numerator, denominator, and the same from before the experiment.
type Vector = [f64; 4];

/// One unit's sums.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Observation(Vector);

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

    /// The metric for this unit alone, if it has a denominator.
    pub fn own(self) -> Option<f64> {
        Some(self.0[0] / self.0[1]).filter(|value| value.is_finite())
    }
}

/// The moments of one arm's units, in constant memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    units: u64,
    with_earlier: u64,
    means: Vector,
    /// Sums of products of deviations from the means.
    products: [Vector; 4],
}

impl Sample {
    /// Adds one unit.
    pub fn add(&mut self, Observation(means): Observation) {
        self.merge(&Self {
            units: 1,
            with_earlier: u64::from(means[3] != 0.0),
            means,
            ..Self::default()
        });
    }

    /// Chan's pairwise update of means and covariances, which stays accurate when the means are
    /// much larger than the spread.
    fn merge(&mut self, other: &Self) {
        let share = other.units as f64 / (self.units + other.units).max(1) as f64;
        let weight = self.units as f64 * share;
        let gaps: Vector = std::array::from_fn(|i| other.means[i] - self.means[i]);
        for (i, row) in self.products.iter_mut().enumerate() {
            self.means[i] += gaps[i] * share;
            for (j, product) in row.iter_mut().enumerate() {
                *product += other.products[i][j] + gaps[i] * gaps[j] * weight;
            }
        }
        self.units += other.units;
        self.with_earlier += other.with_earlier;
    }

    /// How many units it holds.
    pub fn units(&self) -> u64 {
        self.units
    }

    /// The metric, unadjusted.
    pub fn value(&self) -> Option<f64> {
        Observation(self.means).own()
    }

    /// This arm minus `control`, by CUPED when enough units in both have earlier play.
    pub fn against(&self, control: &Self, method: Method) -> Comparison {
        let cuped = self.adjustment(control);
        Comparison {
            value: self.value(),
            cuped: cuped.is_some(),
            ..Comparison::new(self.estimate(cuped), control.estimate(cuped), method)
        }
    }

    /// CUPED's slope and the earlier metric's mean, both from the two arms pooled.
    fn adjustment(&self, other: &Self) -> Option<(f64, f64)> {
        let usable = |arm: &Self| arm.with_earlier >= MIN_WITH_EARLIER && arm.means[3] != 0.0;
        if !usable(self) || !usable(other) {
            return None;
        }
        let mut both = self.clone();
        both.merge(other);
        let (now, earlier) = (both.gradient(0), both.gradient(2));
        let slope = both.covariance(now, earlier).0 / both.variance(earlier)?;
        let mean = both.means[2] / both.means[3];
        slope.is_finite().then_some((slope, mean))
    }

    pub(super) fn estimate(&self, cuped: Option<(f64, f64)>) -> Option<Estimate> {
        let (mut value, mut gradient) = (self.value()?, self.gradient(0));
        if let Some((slope, mean)) = cuped {
            value -= slope * (self.means[2] / self.means[3] - mean);
            let earlier = self.gradient(2);
            gradient = std::array::from_fn(|i| gradient[i] - slope * earlier[i]);
        }
        let units = self.units as f64;
        Some(Estimate {
            value,
            variance: self.variance(gradient),
            units,
            freedom: units - 1.0,
        })
    }

    /// The delta method's gradient: the derivative of `means[at] / means[at + 1]` by each mean.
    fn gradient(&self, at: usize) -> Vector {
        let mut gradient = Vector::default();
        gradient[at] = 1.0 / self.means[at + 1];
        gradient[at + 1] = -self.means[at] / self.means[at + 1].powi(2);
        gradient
    }

    /// The covariance of two functions of the means, given their gradients. Also the sum of its
    /// terms' absolute values, which bounds its rounding error.
    fn covariance(&self, a: Vector, b: Vector) -> (f64, f64) {
        let scale = self.units as f64 * (self.units as f64 - 1.0);
        let terms = (0..16).map(|k| a[k / 4] * b[k % 4] * self.products[k / 4][k % 4] / scale);
        terms.fold((0.0, 0.0), |(sum, size), term| {
            (sum + term, size + term.abs())
        })
    }

    fn variance(&self, gradient: Vector) -> Option<f64> {
        let (variance, size) = self.covariance(gradient, gradient);
        // Equal values that were summed in different orders differ in their last digits, so a
        // spread that small beside the values themselves is no variation either.
        let level: f64 = (0..4).map(|i| (gradient[i] * self.means[i]).abs()).sum();
        let varies = variance > size * ROUNDING && variance.sqrt() > level * 1e-15;
        let rounded = if varies { variance } else { 0.0 };
        variance.is_finite().then_some(rounded)
    }
}

impl FromIterator<Observation> for Sample {
    fn from_iter<I: IntoIterator<Item = Observation>>(units: I) -> Self {
        let mut sample = Self::default();
        units.into_iter().for_each(|unit| sample.add(unit));
        sample
    }
}
