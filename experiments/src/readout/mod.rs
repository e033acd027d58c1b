//! From what each player did to a verdict per cohort. Reports and guardrails both read this.

mod cohort;
mod infer;
mod play;
mod prose;
pub mod scope;
mod units;
mod verdict;

use serde::Serialize;

pub use self::{
    cohort::{ArmReadout, CohortReadout, Reading},
    play::{Play, Totals},
    verdict::{Decision, Plan, Verdict},
};
use crate::{
    Config, Experiment, Metric, Unit,
    stats::{CohortDifference, Method},
};

/// One phase of an experiment, ready to be read.
#[derive(Clone, Copy, Debug)]
pub struct Study<'a> {
    config: &'a Config,
    experiment: &'a Experiment,
    /// The arm that the others are compared with; the experiment's own at first.
    pub control: &'a str,
    /// Sequential at first. Guardrails are sequential whatever this says.
    pub method: Method,
    /// How long the phase has taken to enrol its units, for saying how much longer it needs.
    pub elapsed_seconds: Option<f64>,
    /// Why the phase enrols nobody now, such as "The experiment is paused".
    pub halted: Option<&'a str>,
}

/// What a phase shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Readout {
    /// What was assigned, and so what is counted.
    pub unit: Unit,
    /// The metric that verdicts rest on.
    pub metric: Metric,
    /// Milliseconds that a starved command costs.
    pub price: f64,
    /// The control arm's name.
    pub control: String,
    /// Whether the intervals are valid under repeated looks.
    pub sequential: bool,
    /// Their confidence.
    pub confidence: f64,
    /// Whether earlier play narrowed any of them.
    pub cuped: bool,
    /// Players with a forced arm, who are left out.
    pub testers: u64,
    /// Units seen in more than one arm, which are left out.
    pub in_two_arms: u64,
    /// Units in an arm or a cohort that the phase does not have, which are left out.
    pub unknown: u64,
    /// Every cohort, with or without data.
    pub cohorts: Vec<CohortReadout>,
    /// For each arm, whether its effect on the metric differs between cohorts.
    pub differences: Vec<CohortDifference>,
}

impl<'a> Study<'a> {
    /// The experiment called `name`, if `config` has it.
    pub fn new(config: &'a Config, name: &str) -> Option<Self> {
        let experiment = config.experiment(name)?;
        Some(Self {
            config,
            experiment,
            control: &experiment.control,
            method: Method::sequential(),
            elapsed_seconds: None,
            halted: None,
        })
    }

    /// Reads the phase. `None` if `control` is not one of its arms.
    pub fn read(&self, plays: &[Play]) -> Option<Readout> {
        let Self {
            experiment, method, ..
        } = *self;
        let control = experiment
            .arms
            .iter()
            .position(|arm| arm.name == self.control)?;
        let sorted = units::sort(experiment, plays);
        let read = |(cohort, arms): (&crate::Cohort, &Vec<_>)| {
            cohort::Reader {
                study: self,
                cohort: &cohort.name,
                arms,
                control,
            }
            .read()
        };
        let cohorts: Vec<CohortReadout> = experiment
            .cohorts
            .iter()
            .zip(&sorted.cohorts)
            .map(read)
            .collect();
        let effects = cohorts.iter().map(|cohort| {
            let arms = cohort.arms.iter().map(|arm| arm.mean(experiment.metric));
            (
                cohort.cohort.as_str(),
                arms.map(|reading| reading.map(|r| r.comparison.clone()).unwrap_or_default())
                    .collect(),
            )
        });
        let differences =
            CohortDifference::test(&self.arm_names(), &effects.collect::<Vec<_>>(), method);
        let mut readings = cohorts
            .iter()
            .flat_map(|cohort| &cohort.arms)
            .flat_map(|arm| &arm.metrics);
        Some(Readout {
            unit: experiment.unit,
            metric: experiment.metric,
            price: experiment.price,
            control: self.control.to_owned(),
            sequential: method.is_sequential(),
            confidence: method.confidence(),
            cuped: readings.any(|reading| reading.comparison.cuped),
            testers: sorted.testers,
            in_two_arms: sorted.in_two_arms,
            unknown: sorted.unknown,
            cohorts,
            differences,
        })
    }

    fn arm_names(&self) -> Vec<&str> {
        self.experiment
            .arms
            .iter()
            .map(|arm| arm.name.as_str())
            .collect()
    }
}
