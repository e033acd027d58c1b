//! How a difference and its standard error become an interval and a p-value.

use statrs::distribution::{ChiSquared, ContinuousCDF, Normal, StudentsT};

/// Units in both arms at which a sequential interval is tightest. It must not depend on the data.
/// From 100 units to a million, the interval is within 30% of its tightest.
const TIGHTEST_AT: f64 = 1_000.0;

/// Past this many degrees of freedom the t distribution's series loses digits, and the normal
/// distribution is the same to seven places.
const NORMAL_FROM: f64 = 3e7;

/// A two-sided test at some level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Method {
    alpha: f64,
    sequential: bool,
}

/// An estimate's uncertainty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Uncertainty {
    pub std_error: f64,
    /// Degrees of freedom; infinite for a normal test.
    pub freedom: f64,
    /// Units in both arms.
    pub units: f64,
}

impl Method {
    /// Welch's test at 95%, valid when it is looked at once.
    pub const fn fixed_horizon() -> Self {
        Self {
            alpha: 0.05,
            sequential: false,
        }
    }

    /// A confidence sequence at 95%, valid however often it is looked at.
    pub const fn sequential() -> Self {
        Self {
            alpha: 0.05,
            sequential: true,
        }
    }

    /// The same test at another confidence; `None` unless that is at least 0.5 and below 1.
    pub fn with_confidence(self, confidence: f64) -> Option<Self> {
        let alpha = 1.0 - confidence;
        (0.5..1.0)
            .contains(&confidence)
            .then_some(Self { alpha, ..self })
    }

    /// The share of intervals that hold the truth.
    pub fn confidence(self) -> f64 {
        1.0 - self.alpha
    }

    /// Whether it is valid under repeated looks.
    pub fn is_sequential(self) -> bool {
        self.sequential
    }

    /// This test as one of `tests`, which share its chance of a false positive (Bonferroni).
    pub fn among(self, tests: usize) -> Self {
        Self {
            alpha: self.alpha / tests.max(1) as f64,
            ..self
        }
    }

    pub(crate) fn rejects(self, p_value: f64) -> bool {
        p_value < self.alpha
    }

    /// The chance of finding a true difference of `effect` at one look, when `units` in both arms
    /// give this standard error.
    pub fn power(self, effect: f64, std_error: f64, units: f64) -> f64 {
        let critical = self.critical(Uncertainty {
            std_error,
            freedom: f64::INFINITY,
            units,
        });
        let (normal, shift) = (Normal::standard(), effect / std_error);
        normal.cdf(shift - critical) + normal.cdf(-shift - critical)
    }

    /// The units in both arms that reach `power`, given the standard error with `units` of them.
    /// `None` if no practical number does.
    pub fn units_needed(self, effect: f64, std_error: f64, units: f64, power: f64) -> Option<f64> {
        let enough = |n: f64| self.power(effect, std_error * (units / n).sqrt(), n) >= power;
        let (mut low, mut high) = (4.0_f64, 1e12_f64);
        if !(effect / std_error).is_finite() || !enough(high) {
            return None;
        }
        for _ in 0..60 {
            let middle = (low * high).sqrt();
            *(if enough(middle) { &mut high } else { &mut low }) = middle;
        }
        Some(high)
    }

    /// The interval's half width.
    pub(super) fn margin(self, uncertainty: Uncertainty) -> f64 {
        self.critical(uncertainty) * uncertainty.std_error
    }

    pub(super) fn p_value(self, difference: f64, uncertainty: Uncertainty) -> f64 {
        let z = (difference / uncertainty.std_error).abs();
        if self.sequential {
            return self.p_value_of_squares(z * z, 1.0, uncertainty.units);
        }
        probability(2.0 * upper_tail(z, uncertainty.freedom))
    }

    /// The p-value of a chi-squared statistic: a sum of `terms` squared standard normal values.
    pub(super) fn p_value_of_squares(self, sum: f64, terms: f64, units: f64) -> f64 {
        if !self.sequential {
            return probability(ChiSquared::new(terms).map_or(1.0, |chi| chi.sf(sum)));
        }
        let gain = self.gain(units);
        let evidence = sum * gain / (1.0 + gain) - terms * gain.ln_1p();
        probability((-evidence / 2.0).exp())
    }

    /// A sequential test averages the likelihood ratio over a normal prior on the effect. This is
    /// the prior's variance over the estimate's: n·ρ² in Waudby-Smith and others (2021).
    fn gain(self, units: f64) -> f64 {
        let level = -2.0 * self.alpha.ln();
        units * (level + level.ln_1p()) / TIGHTEST_AT
    }

    /// How many standard errors from zero a difference must be to be significant.
    fn critical(self, uncertainty: Uncertainty) -> f64 {
        if self.sequential {
            let gain = self.gain(uncertainty.units);
            return ((1.0 + gain) / gain * (gain.ln_1p() - 2.0 * self.alpha.ln())).sqrt();
        }
        // Student's quantile, by bisection on the function that gives p-values, so that an
        // interval and its p-value always agree.
        let mut low = -Normal::standard().inverse_cdf(self.alpha / 2.0);
        if uncertainty.freedom >= NORMAL_FROM {
            return low;
        }
        let mut high = 1.0 / self.alpha;
        for _ in 0..50 {
            let middle = (low * high).sqrt();
            let beyond = 2.0 * upper_tail(middle, uncertainty.freedom) < self.alpha;
            *(if beyond { &mut high } else { &mut low }) = middle;
        }
        high
    }
}

fn upper_tail(z: f64, freedom: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, freedom) {
        Ok(student) if freedom < NORMAL_FROM => student.sf(z),
        _ => Normal::standard().sf(z),
    }
}

/// A p-value is never reported as 0, which no finite sample could justify.
pub(super) fn probability(p: f64) -> f64 {
    p.clamp(1e-300, 1.0)
}
