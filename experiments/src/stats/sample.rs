//! Ratio metrics by the delta method, with CUPED.

use super::{Comparison, Method, Observation, comparison::Estimate};

/// CUPED needs this many units with earlier play in each arm. With fewer, the earlier ratio is too
/// rough for the delta method.
const MIN_WITH_EARLIER: u64 = 20;

/// A variance below this share of the terms that cancelled to give it is only rounding error.
const ROUNDING: f64 = 1e-12;

/// Welch's test keeps its level while the skewness of a difference is below this. It is a little
/// stricter than Cochran's rule for one sample, n > 25γ².
const MAX_SKEWNESS: f64 = 0.15;

/// Two arms that do not vary are compared only if each has this many units.
const MIN_CONSTANT: f64 = 30.0;

/// How many of an arm's heaviest units are remembered.
const HEAVIEST: usize = 8;

/// Numerator, denominator, and the same from before the experiment.
type Vector = [f64; 4];

/// The moments of one arm's units, in constant memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    units: u64,
    with_earlier: u64,
    means: Vector,
    /// Sums of products of deviations from the means.
    products: [Vector; 4],
    /// The same for three deviations, of which the index says how many are the denominator's.
    cubes: [f64; 4],
    /// The denominator and the numerator of the units with the largest denominators, largest first.
    heaviest: [(f64, f64); HEAVIEST],
}

impl Sample {
    /// Adds one unit.
    pub fn add(&mut self, Observation(means): Observation) {
        let mut heaviest = [(0.0, 0.0); HEAVIEST];
        heaviest[0] = (means[1], means[0]);
        self.merge(&Self {
            units: 1,
            heaviest,
            with_earlier: u64::from(means[3] != 0.0),
            means,
            ..Self::default()
        });
    }

    /// Adds all of `other`'s units.
    pub fn merge(&mut self, other: &Self) {
        // Chan's and Pébay's pairwise updates, which stay accurate when the means are much larger
        // than the spread.
        let share = other.units as f64 / (self.units + other.units).max(1) as f64;
        let weight = self.units as f64 * share;
        let gaps: Vector = std::array::from_fn(|i| other.means[i] - self.means[i]);
        for (at, [i, j, k]) in [[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]]
            .into_iter()
            .enumerate()
        {
            let shifted = |i: usize, j: usize, k: usize| {
                gaps[i] * ((1.0 - share) * other.products[j][k] - share * self.products[j][k])
            };
            self.cubes[at] += other.cubes[at]
                + gaps[i] * gaps[j] * gaps[k] * weight * (1.0 - 2.0 * share)
                + (shifted(i, j, k) + shifted(j, i, k) + shifted(k, i, j));
        }
        for unit in other.heaviest.into_iter().take_while(|unit| unit.0 > 0.0) {
            if let Some(at) = self.heaviest.iter().position(|held| unit > *held) {
                self.heaviest[at..].rotate_right(1);
                self.heaviest[at] = unit;
            }
        }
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

    /// This arm minus `control`, by CUPED when enough units in both have earlier play. This is the
    /// large-sample method alone; [`Arms`](super::Arms) also checks that it applies.
    pub fn against(&self, control: &Self, method: Method) -> Comparison {
        self.compare(control, method, |_, _| {})
    }

    /// The same, allowing for the two ways in which an arm's own variance comes out too small: the
    /// arm is too small to have met the rare values, or a few units hold much of its weight.
    pub(super) fn cautiously_against(&self, control: &Self, method: Method) -> Comparison {
        self.compare(control, method, |arm, other| {
            let [small, large] = match arm.units < other.units {
                true => [&mut *arm, &mut *other],
                false => [&mut *other, &mut *arm],
            };
            if let Some((own, others)) = small.variance.zip(large.variance)
                && (own == 0.0 || self.skewness(control).abs() > MAX_SKEWNESS)
            {
                // If the arms are alike, a unit's variance is best known from both.
                let squares = |variance: f64, it: &Estimate| variance * it.units * it.freedom;
                let pooled = (squares(own, small) + squares(others, large))
                    / (small.freedom + large.freedom);
                small.variance = Some(own.max(pooled / small.units));
                // Where neither varies, the only spread is between them, as in a permutation test.
                let gap = (small.value - large.value).abs();
                if pooled == 0.0 && small.units >= MIN_CONSTANT && gap > small.value.abs() * 1e-9 {
                    small.variance = Some(gap.powi(2) / (small.units + large.freedom));
                }
            }
            self.allow_for_dominant_units(arm);
            control.allow_for_dominant_units(other);
        })
    }

    fn compare(
        &self,
        control: &Self,
        method: Method,
        correct: impl Fn(&mut Estimate, &mut Estimate),
    ) -> Comparison {
        let cuped = self.adjustment(control);
        let (mut arm, mut other) = (self.estimate(cuped), control.estimate(cuped));
        if let (Some(arm), Some(other)) = (&mut arm, &mut other) {
            correct(arm, other);
        }
        Comparison {
            value: self.value(),
            cuped: cuped.is_some(),
            ..Comparison::new(arm, other, method)
        }
    }

    /// The skewness of the difference between two arms of these sizes, if they are alike. It is 0
    /// for equal sizes.
    fn skewness(&self, other: &Self) -> f64 {
        // Σe² and Σe³, where e is a unit's numerator minus the arm's ratio times its denominator.
        let residuals = |arm: &Self| {
            let (r, p, c) = (arm.means[0] / arm.means[1], arm.products, arm.cubes);
            let squares = p[0][0] - r * (2.0 * p[0][1] - r * p[1][1]);
            [
                squares,
                c[0] - r * (3.0 * c[1] - r * (3.0 * c[2] - r * c[3])),
            ]
        };
        let (a, b) = (residuals(self), residuals(other));
        let (n, m) = (self.units as f64, other.units as f64);
        let of_unit = (n + m).sqrt() * (a[1] + b[1]) / (a[0] + b[0]).powf(1.5);
        of_unit * (n.powi(-2) - m.powi(-2)) / (n.recip() + m.recip()).powf(1.5)
    }

    /// A unit with a share h of the denominator pulls the ratio towards its own, which shrinks its
    /// residual by 1 − h. This undoes that, as the jackknife does, and counts the degrees of freedom
    /// from Kish's effective number of units.
    fn allow_for_dominant_units(&self, estimate: &mut Estimate) {
        let (units, ratio) = (estimate.units, self.means[0] / self.means[1]);
        let total = self.means[1] * units;
        for (weight, numerator) in self.heaviest {
            let share = weight / total;
            if share > 0.99 {
                estimate.variance = None;
            } else if share > (4.0 / units).max(0.05) {
                let residual = (numerator - ratio * weight) / total;
                let hidden = residual.powi(2) * ((1.0 - share).powi(-2) - 1.0);
                estimate.variance = estimate.variance.map(|variance| variance + hidden);
                let effective = total.powi(2) / (self.products[1][1] + total * self.means[1]);
                estimate.freedom = (effective - 1.0).max(1.0);
            }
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

    fn estimate(&self, cuped: Option<(f64, f64)>) -> Option<Estimate> {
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
