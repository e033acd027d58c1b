//! Tests over several arms or several cohorts.

use std::cmp::Ordering;

use serde::Serialize;

use super::{Comparison, Method};

/// Holm's correction. A missing p-value is not a test, and does not count.
pub fn holm(p_values: &[Option<f64>]) -> Vec<Option<f64>> {
    let mut tests: Vec<_> = p_values
        .iter()
        .enumerate()
        .filter_map(|(at, p)| Some(((*p)?, at)))
        .collect();
    tests.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut corrected, mut highest) = (vec![None; p_values.len()], 0.0_f64);
    for (rank, &(p, at)) in tests.iter().enumerate() {
        highest = highest.max(p * (tests.len() - rank) as f64).min(1.0);
        corrected[at] = Some(highest);
    }
    corrected
}

/// Whether the arms have the numbers of units that their weights promise.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SampleRatio {
    /// From Pearson's chi-squared test.
    pub p_value: f64,
    /// True below 0.001: units are being lost or misassigned, and no result can be trusted.
    pub mismatch: bool,
}

impl SampleRatio {
    /// Tests each arm's (units, weight). Arms with no weight are left out. `None` without units
    /// or without two arms.
    pub fn test(arms: impl IntoIterator<Item = (u64, f64)>) -> Option<Self> {
        let arms: Vec<_> = arms
            .into_iter()
            .filter(|&(_, weight)| weight > 0.0)
            .collect();
        let (units, weights) = arms
            .iter()
            .fold((0.0, 0.0), |sum, arm| (sum.0 + arm.0 as f64, sum.1 + arm.1));
        if arms.len() < 2 || units == 0.0 {
            return None;
        }
        let term = |&(seen, weight): &(u64, f64)| {
            let expected = units * weight / weights;
            (seen as f64 - expected).powi(2) / expected
        };
        let (sum, terms) = (arms.iter().map(term).sum(), (arms.len() - 1) as f64);
        let p_value = Method::fixed_horizon().p_value_of_squares(sum, terms, units);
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
    /// its [corrected](Comparison::correct) comparisons, in the order of `arms`.
    pub fn test(arms: &[&str], cohorts: &[(&str, Vec<Comparison>)], method: Method) -> Vec<Self> {
        let column = |arm: usize| {
            cohorts
                .iter()
                .filter_map(move |(name, all)| Some((*name, all.get(arm)?)))
        };
        let p_values: Vec<_> = (0..arms.len())
            .map(|arm| cochran(column(arm).map(|c| c.1), method))
            .collect();
        let finding = |(arm, p_holm): (usize, Option<f64>)| {
            let named = |side| -> Vec<_> {
                let shown = column(arm).filter(|(_, each)| each.shown(method) == Some(side));
                shown.map(|(name, _)| name.to_owned()).collect()
            };
            let (better_in, worse_in) = (named(Ordering::Less), named(Ordering::Greater));
            let reversal = !better_in.is_empty() && !worse_in.is_empty();
            let (name, differs) = (arms[arm], reversal || method.rejects(p_holm));
            let summary = if reversal {
                let (lower, higher) = (better_in.join(" and "), worse_in.join(" and "));
                format!(
                    "A reversal: {name} is below the control for {lower}, and above it for {higher}."
                )
            } else if differs {
                format!("The effect of {name} differs in size.")
            } else {
                format!("The effect of {name} is not shown to differ.")
            };
            let (p_value, p_holm) = (p_values[arm]?, p_holm?);
            Some(Self {
                arm: name.to_owned(),
                p_value,
                p_holm,
                differs,
                reversal,
                better_in,
                worse_in,
                summary,
            })
        };
        holm(&p_values)
            .into_iter()
            .enumerate()
            .filter_map(finding)
            .collect()
    }
}

fn cochran<'a>(effects: impl Iterator<Item = &'a Comparison>, method: Method) -> Option<f64> {
    let weighted =
        |each: &Comparison| Some((each.difference?, each.std_error?.powi(-2), each.units));
    let effects: Vec<_> = effects.filter_map(weighted).collect();
    if effects.len() < 2 {
        return None;
    }
    let sum = |term: &dyn Fn(&(f64, f64, f64)) -> f64| effects.iter().map(term).sum::<f64>();
    let pooled = sum(&|&(effect, weight, _)| effect * weight) / sum(&|each| each.1);
    let squares = sum(&|&(effect, weight, _)| weight * (effect - pooled).powi(2));
    let terms = (effects.len() - 1) as f64;
    squares
        .is_finite()
        .then(|| method.p_value_of_squares(squares, terms, sum(&|each| each.2)))
}
