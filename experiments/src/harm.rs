//! When an arm is shown to break a guardrail, and the words for it.

use crate::{Guardrail, stats::Comparison};

/// An arm that is shown to break a guardrail in a cohort.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Harm {
    /// The cohort's name.
    pub cohort: String,
    /// The arm's name.
    pub arm: String,
    /// Completes a sentence that starts with the arm.
    pub reason: String,
}

impl Guardrail {
    /// Says so if the whole of the effect's interval lies past the limit.
    pub(crate) fn broken_by(&self, effect: &Comparison) -> Option<String> {
        let (metric, limit) = (self.metric, self.limit);
        let [a, b] = [effect.ci_low?, effect.ci_high?].map(|end| metric.worsening(end));
        let least = Some(a.min(b)).filter(|&least| least > limit)?;
        let [by, least, limit] = [metric.worsening(effect.difference?), least, limit]
            .map(|x| metric.format_difference(x));
        let [_, worsens] = metric.better().verbs();
        Some(format!(
            "{worsens} {metric} by {by} (at least {least}), past the guardrail of {limit}"
        ))
    }
}
