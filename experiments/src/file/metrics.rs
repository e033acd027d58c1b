//! Checks an experiment's outcomes, and finds the metrics that its other keys name.

use serde::Deserialize;

use super::schema::{self, snake_case};
use crate::{Better, Error, Experiment, Guardrail, Metric, OutcomeKind, error::one_of};

/// A guardrail as a file has it.
#[derive(Deserialize)]
pub(super) struct FileGuardrail {
    metric: String,
    max_increase: Option<f64>,
    max_decrease: Option<f64>,
}

pub(super) fn check_outcomes(e: &Experiment) -> Result<(), Error> {
    for (index, outcome) in e.outcomes.iter().enumerate() {
        let name = &outcome.name;
        let same = |other: &str| snake_case(other) == snake_case(name);
        let parts = [&outcome.numerator, &outcome.denominator].map(Option::is_some);
        let message = if schema::built_in(name).is_some() {
            format!("{name:?} is a built-in metric, and needs no declaration; or rename yours")
        } else if e.outcomes[..index].iter().any(|other| same(&other.name)) {
            format!("two outcomes are named {name:?}; rename one")
        } else if parts != [outcome.kind == OutcomeKind::Ratio; 2] {
            "a ratio names both its values, as in numerator = \"hits\", denominator = \"shots\", \
             and no other kind names either"
                .to_owned()
        } else {
            continue;
        };
        return Err(e.error_at(&format!("outcome.{name}"), message));
    }
    Ok(())
}

/// The metric called `name`, which stands under `key`.
pub(super) fn find(e: &Experiment, key: &str, name: &str) -> Result<Metric, Error> {
    let named = |metric: &Metric| snake_case(metric.name()) == snake_case(name);
    e.metrics().find(named).ok_or_else(|| {
        let message = format!(
            "found {name:?}; expected {}, or declare it: \
             outcome = [{{ name = {name:?}, better = \"higher\" }}]",
            one_of(e.metrics())
        );
        e.error_at(key, message)
    })
}

impl FileGuardrail {
    pub fn resolve(&self, e: &Experiment) -> Result<Guardrail, Error> {
        let metric = find(e, "guardrail.metric", &self.metric)?;
        let better = metric.better();
        match (better, self.max_increase, self.max_decrease) {
            (Better::Lower, Some(limit), None) | (Better::Higher, None, Some(limit)) => {
                Ok(Guardrail { metric, limit })
            }
            _ => {
                let key = better.limit_key();
                let message =
                    format!("{better} is better for {metric}, so give it `{key} = …` alone");
                Err(e.error_at("guardrail", message))
            }
        }
    }
}
