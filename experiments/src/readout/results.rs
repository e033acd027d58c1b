//! What a report holds. The fields' names are those of its JSON.

use serde::Serialize;

use super::PlatformTotals;
use crate::{
    Metric, Unit,
    stats::{CohortDifference, Comparison, SampleRatio},
};

/// What a phase shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Readout {
    /// Totals for each platform and arm, without testers.
    pub platforms: Vec<PlatformTotals>,
    /// What was assigned, and so what is counted.
    pub unit: Unit,
    /// The metric that verdicts rest on.
    pub metric: Metric,
    /// Milliseconds that a predicted command costs.
    pub price: f64,
    /// Milliseconds that an extrapolated command costs.
    pub extrapolation_price: f64,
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

/// What one cohort shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CohortReadout {
    /// The cohort's name.
    pub cohort: String,
    /// The sample-ratio check, over units with rows in the arms that are not paused.
    pub sample_ratio: Option<SampleRatio>,
    /// Every arm, with or without data.
    pub arms: Vec<ArmReadout>,
    /// Arms whose effect is shown to differ between the platforms within this cohort.
    pub platform_differences: Vec<CohortDifference>,
    /// How many units it takes to find the smallest effect of interest.
    pub plan: Option<Plan>,
    /// What to do, and why.
    pub verdict: Verdict,
}

/// One arm in one cohort.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ArmReadout {
    /// The arm's name.
    pub arm: String,
    /// What it sets.
    pub policy: String,
    /// Units with rows, which are the ones analysed.
    pub units: u64,
    /// What its weight promises, if it is in the sample-ratio check.
    pub expected_units: Option<f64>,
    /// The players in those units.
    pub players: u64,
    /// Units that were exposed, with rows or without.
    pub exposed: u64,
    /// Units that were exposed and left no rows.
    pub without_rows: u64,
    /// Commands that fell due.
    pub commands: u64,
    /// Whether the arm is paused in this cohort.
    pub paused: bool,
    /// The guardrail that it is shown to break, in words.
    pub harm: Option<String>,
    /// Each metric's mean and tails.
    pub metrics: Vec<Reading>,
}

/// One statistic of one metric.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reading {
    /// The metric.
    pub metric: Metric,
    /// `mean` over commands or time, or the `p95` or `p99` player.
    pub statistic: &'static str,
    /// The arm's value and, unless it is the control, its difference from the control.
    #[serde(flatten)]
    pub comparison: Comparison,
}

impl ArmReadout {
    /// The metric's mean against the control's.
    pub fn mean(&self, metric: Metric) -> &Comparison {
        let is_mean = |it: &&Reading| it.metric == metric && it.statistic == "mean";
        let mean = self.metrics.iter().find(is_mean);
        &mean.expect("every metric has a mean").comparison
    }
}

/// What to do with a cohort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Decision {
    /// An arm beats the control and breaks no guardrail.
    Ship,
    /// More data could still change the answer.
    #[strum(to_string = "keep running")]
    KeepRunning,
    /// No arm can win, or the data cannot be trusted.
    Stop,
    /// There is nothing to compare, or the question is open and no more players are coming.
    #[default]
    Undecided,
}

/// A decision with its reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Verdict {
    /// What to do.
    pub decision: Decision,
    /// The arm to ship.
    pub arm: Option<String>,
    /// Why, in plain words.
    pub reason: String,
}

/// How long to run in order to find the experiment's `min_effect` four times in five.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Plan {
    /// Units in the cohort so far, over all arms.
    pub units: u64,
    /// Units that it needs, for the noisiest arm that is still in the running.
    pub units_needed: u64,
    /// The time until then, if units keep arriving as they have.
    pub seconds_left: Option<f64>,
}
