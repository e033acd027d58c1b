//! Tests over several arms or several cohorts.

use std::cmp::Ordering;

use serde::Serialize;
use statrs::function::gamma::ln_gamma;

use super::{Comparison, Method, holm, method::probability};

/// The strength of the sequential sample-ratio check's prior. It expects a fault to move an even
/// split by about 7 points.
const PRIOR_UNITS: f64 = 50.0;

/// Whether the arms have the numbers of units that their weights promise.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SampleRatio {
    /// The chance of counts this uneven.
    pub p_value: f64,
    /// True below 0.001: units are being lost or misassigned, and no result can be trusted.
    pub mismatch: bool,
}

impl SampleRatio {
    /// Pearson's chi-squared test of each arm's (units, weight), valid at one look. Arms with no
    /// weight are left out. `None` without units or without two arms.
    pub fn test(arms: impl IntoIterator<Item = (u64, f64)>) -> Option<Self> {
        Self::by(arms, |arms, units| {
            let term =
                |&(seen, share): &(f64, f64)| (seen - units * share).powi(2) / (units * share);
            let (sum, terms) = (arms.iter().map(term).sum(), (arms.len() - 1) as f64);
            Method::fixed_horizon().p_value_of_squares(sum, terms, units)
        })
    }

    /// The same check, valid however often it is looked at, and at any size (Lindon and Malek,
    /// 2022). The p-value is the counts' likelihood under the weights, over their mean likelihood
    /// under a Dirichlet prior around the weights.
    pub fn sequential(arms: impl IntoIterator<Item = (u64, f64)>) -> Option<Self> {
        Self::by(arms, |arms, units| {
            let rising = |from: f64, steps: f64| ln_gamma(from + steps) - ln_gamma(from);
            let term =
                |&(seen, share): &(f64, f64)| rising(PRIOR_UNITS * share, seen) - seen * share.ln();
            let evidence = arms.iter().map(term).sum::<f64>() - rising(PRIOR_UNITS, units);
            probability((-evidence).exp())
        })
    }

    /// `p_value` takes each arm's units and planned share, and all units.
    fn by(
        arms: impl IntoIterator<Item = (u64, f64)>,
        p_value: impl Fn(&[(f64, f64)], f64) -> f64,
    ) -> Option<Self> {
        let arms: Vec<_> = arms.into_iter().filter(|arm| arm.1 > 0.0).collect();
        let units: f64 = arms.iter().map(|arm| arm.0 as f64).sum();
        let weights: f64 = arms.iter().map(|arm| arm.1).sum();
        if arms.len() < 2 || units == 0.0 {
            return None;
        }
        let shares = arms
            .iter()
            .map(|&(seen, weight)| (seen as f64, weight / weights));
        let p_value = p_value(&Vec::from_iter(shares), units);
        Some(Self {
            p_value,
            mismatch: p_value < 0.001,
        })
    }
}

/// Whether one arm's effect is the same in every cohort.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CohortDifference {
    /// The arm's name.
    pub arm: String,
    /// From Cochran's Q.
    pub p_value: f64,
    /// After Holm's correction over the arms.
    pub p_holm: f64,
    /// Whether the effect is shown to differ.
    pub differs: bool,
    /// Whether the metric is shown to fall in one cohort and to rise in another.
    pub reversal: bool,
    /// Cohorts where it is shown to fall.
    pub better_in: Vec<String>,
    /// Cohorts where it is shown to rise.
    pub worse_in: Vec<String>,
    /// The above in a sentence.
    pub summary: String,
}

impl CohortDifference {
    /// Tests each of `arms` that has an interval in two cohorts or more. A cohort is its name and
    /// its comparisons from [`Arms`](super::Arms), in the order of `arms`.
    pub fn test(arms: &[&str], cohorts: &[(&str, Vec<Comparison>)], method: Method) -> Vec<Self> {
        let effects = |arm: usize| {
            let cohorts = cohorts.iter();
            cohorts.filter_map(move |(name, all)| Some((*name, all.get(arm)?)))
        };
        let q_test = |arm| cochran(effects(arm).map(|(_, effect)| effect), method);
        let p_values: Vec<_> = (0..arms.len()).map(q_test).collect();
        let corrected = holm(&p_values);
        let difference = |index: usize| {
            let (arm, p_value, p_holm) = (arms[index], p_values[index]?, corrected[index]?);
            let [better_in, worse_in] = [Ordering::Less, Ordering::Greater].map(|sign| {
                let found = effects(index).filter(|it| it.1.significant_sign(method) == Some(sign));
                Vec::from_iter(found.map(|(cohort, _)| cohort.to_owned()))
            });
            let reversal = !better_in.is_empty() && !worse_in.is_empty();
            let differs = reversal || method.rejects(p_holm);
            let summary = if reversal {
                let (lower, higher) = (better_in.join(" and "), worse_in.join(" and "));
                format!(
                    "A reversal: {arm} is below the control for {lower}, and above it for {higher}."
                )
            } else if differs {
                format!("The effect of {arm} differs in size.")
            } else {
                format!("The effect of {arm} is not shown to differ.")
            };
            Some(Self {
                arm: arm.to_owned(),
                p_value,
                p_holm,
                differs,
                reversal,
                better_in,
                worse_in,
                summary,
            })
        };
        (0..arms.len()).filter_map(difference).collect()
    }
}

/// The p-value of Cochran's Q: the effects' squared distances from their pooled mean, each
/// weighted by the inverse of its variance.
fn cochran<'a>(effects: impl Iterator<Item = &'a Comparison>, method: Method) -> Option<f64> {
    let weighted = |it: &Comparison| Some((it.difference?, it.std_error?.powi(-2), it.units));
    let effects: Vec<_> = effects.filter_map(weighted).collect();
    let sum = |term: &dyn Fn(&(f64, f64, f64)) -> f64| effects.iter().map(term).sum::<f64>();
    let pooled = sum(&|(effect, weight, _)| effect * weight) / sum(&|(_, weight, _)| *weight);
    let q = sum(&|(effect, weight, _)| weight * (effect - pooled).powi(2));
    let (terms, units) = (effects.len() as f64 - 1.0, sum(&|(_, _, units)| *units));
    (terms > 0.0 && q.is_finite()).then(|| method.p_value_of_squares(q, terms, units))
}
