//! One arm against the control on one metric.

use std::cmp::Ordering;

use serde::Serialize;

use super::{Method, method::Uncertainty};

/// One arm's figure.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub value: f64,
    /// The variance of `value`; `None` when the data cannot tell.
    pub variance: Option<f64>,
    pub units: f64,
    /// Degrees of freedom of `variance`.
    pub freedom: f64,
}

/// An arm minus the control. What the data cannot give is `None`, never NaN.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Comparison {
    /// The arm's own value, without CUPED.
    pub value: Option<f64>,
    /// The arm's value minus the control's.
    pub difference: Option<f64>,
    /// The lower end of the difference's interval.
    pub ci_low: Option<f64>,
    /// Its upper end.
    pub ci_high: Option<f64>,
    /// For this comparison alone.
    pub p_value: Option<f64>,
    /// After Holm's correction over the arms.
    pub p_holm: Option<f64>,
    /// The difference's standard error.
    pub std_error: Option<f64>,
    /// The difference as a share of the size of the control's value, so with the difference's sign.
    pub lift: Option<f64>,
    /// The lower end of the lift's interval.
    pub lift_low: Option<f64>,
    /// Its upper end.
    pub lift_high: Option<f64>,
    /// Whether earlier play was used to narrow the interval.
    pub cuped: bool,
    /// Why there is no interval.
    pub note: Option<&'static str>,
    /// Units in both arms.
    #[serde(skip)]
    pub(crate) units: f64,
}

const TOO_LITTLE: &str = "too little data";
const NO_VARIATION: &str = "too little data: neither arm varies";

impl Comparison {
    pub(super) fn new(arm: Option<Estimate>, control: Option<Estimate>, method: Method) -> Self {
        let mut result = Self {
            value: arm.map(|arm| arm.value),
            note: Some(TOO_LITTLE),
            ..Self::default()
        };
        let (Some(arm), Some(control)) = (arm, control) else {
            return result;
        };
        let finite = |value: f64| value.is_finite().then_some(value);
        let (difference, ratio) = (arm.value - control.value, arm.value / control.value);
        result.difference = finite(difference);
        result.lift = finite((ratio - 1.0) * control.value.signum());
        result.units = arm.units + control.units;
        let (Some(a), Some(c)) = (arm.variance, control.variance) else {
            return result;
        };
        // The standard error of a difference, with Welch and Satterthwaite's degrees of freedom.
        let welch = |a: f64, c: f64| {
            let (sum, share) = (a + c, a / (a + c));
            let freedom =
                1.0 / (share.powi(2) / arm.freedom + (1.0 - share).powi(2) / control.freedom);
            let uncertainty = Uncertainty {
                std_error: sum.sqrt(),
                freedom,
                units: arm.units + control.units,
            };
            sum.is_normal().then_some(uncertainty)
        };
        let Some(uncertainty) = welch(a, c) else {
            result.note = Some(NO_VARIATION);
            return result;
        };
        let margin = method.margin(uncertainty);
        result.note = None;
        result.std_error = Some(uncertainty.std_error);
        result.ci_low = finite(difference - margin);
        result.ci_high = finite(difference + margin);
        result.p_value = Some(method.p_value(difference, uncertainty));
        // The lift's interval is made on the log scale, so that it cannot reach below −100%.
        let relative = welch(a / arm.value.powi(2), c / control.value.powi(2));
        if let Some(uncertainty) = relative.filter(|_| ratio > 0.0) {
            let factor = method.margin(uncertainty).exp();
            let [a, b] =
                [ratio / factor, ratio * factor].map(|it| (it - 1.0) * control.value.signum());
            if b.is_finite() {
                (result.lift_low, result.lift_high) = (Some(a.min(b)), Some(a.max(b)));
            }
        }
        result
    }

    /// The same difference with no interval and no p-value.
    pub(super) fn untested(self) -> Self {
        Self {
            value: self.value,
            difference: self.difference,
            lift: self.lift,
            cuped: self.cuped,
            units: self.units,
            note: Some(TOO_LITTLE),
            ..Self::default()
        }
    }

    /// The difference's sign, if it is significant after Holm's correction.
    pub(crate) fn significant_sign(&self, method: Method) -> Option<Ordering> {
        let sign = self.difference?.partial_cmp(&0.0)?;
        method.rejects(self.p_holm?).then_some(sign)
    }
}

/// Holm's correction. A missing p-value is not a test, and does not count.
pub fn holm(p_values: &[Option<f64>]) -> Vec<Option<f64>> {
    let test = |(index, p): (usize, &Option<f64>)| Some(((*p)?, index));
    let mut tests: Vec<_> = p_values.iter().enumerate().filter_map(test).collect();
    tests.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut corrected, mut highest) = (vec![None; p_values.len()], 0.0_f64);
    for (rank, &(p, index)) in tests.iter().enumerate() {
        highest = highest.max(p * (tests.len() - rank) as f64).min(1.0);
        corrected[index] = Some(highest);
    }
    corrected
}
