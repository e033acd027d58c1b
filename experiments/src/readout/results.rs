//! What a report holds. The fields' names are those of its JSON.

use serde::Serialize;

use super::{PlatformTotals, Span};
use crate::{
    Better, Metric, Scale, Unit,
    stats::{CohortDifference, Comparison, SampleRatio},
};

/// What a phase shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Readout {
    /// Totals for each platform and arm, without testers and cheats, and with no cap.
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
    /// False if the experiment is not stored and nothing names its control. The first arm then
    /// stands in for it, and there is no verdict.
    pub control_known: bool,
    /// Whether the intervals are valid under repeated looks.
    pub sequential: bool,
    /// Their confidence.
    pub confidence: f64,
    /// Whether earlier play narrowed any of them.
    pub cuped: bool,
    /// Whether the phase has rows of both. Only one kind is read, and guardrails pause arms only
    /// for harm to the people.
    pub has_bots_and_people: bool,
    /// The times that were read, if they reach further than was asked for. That happens when a
    /// bound lies within an hour of which only the totals are still kept.
    pub widened: Option<Span>,
    /// Units with rows. One that played in several cohorts counts once here, and in each of them.
    pub units: u64,
    /// Players with a forced arm, who are left out.
    pub testers: u64,
    /// Players whom a server flagged for cheating, who are left out.
    pub cheats: u64,
    /// Units seen in more than one arm, which are left out.
    pub in_two_arms: u64,
    /// Units in an arm or a cohort that the phase does not have, which are left out.
    pub unknown: u64,
    /// The units that are furthest past a cap, up to ten.
    pub outliers: Vec<Outlier>,
    /// Every cohort, with or without data; but if only some platform, region, connection or build
    /// is read, only those with a player.
    pub cohorts: Vec<CohortReadout>,
    /// For each arm, whether its effect on the metric differs between cohorts.
    pub differences: Vec<CohortDifference>,
}

/// A unit whose weight or value was capped.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outlier {
    /// The player's pseudonym, or the match.
    pub unit: String,
    /// Its arm.
    pub arm: String,
    /// Its cohort.
    pub cohort: String,
    /// The deciding metric, or else a guardrail's.
    pub metric: Metric,
    /// Its own value, before the cap.
    pub value: f64,
    /// The metric's denominator, such as commands, before the cap.
    pub weight: f64,
    /// How long it played.
    pub played_seconds: f64,
    /// How many times farther out it lies than the ordinary units reach. It is over 2.
    pub excess: f64,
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
    /// Units with a player who was flagged for cheating.
    pub flagged: u64,
    /// Units whose weight or value in the deciding metric was capped.
    pub capped: u64,
    /// Commands that fell due.
    pub commands: u64,
    /// Whether the arm is paused in this cohort.
    pub paused: bool,
    /// The guardrail that it is shown to break, in words.
    pub harm: Option<String>,
    /// Differences from the control in who is missing, which keep it from being shipped.
    pub blockers: Vec<Blocker>,
    /// The time over which it is compared with the control, if they did not both run throughout.
    pub compared_over: Option<Span>,
    /// Each metric's mean and tails.
    pub metrics: Vec<Reading>,
}

/// A reason not to trust an arm's figures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Blocker {
    /// `play_time`, `silent_ends`, `without_rows`, `rows_lost`, `flagged`, `outliers` or `weights`.
    pub check: &'static str,
    /// True if it holds however often one looks. Otherwise more data may clear it.
    pub shown: bool,
    /// Completes a sentence that starts with the arm.
    pub reason: String,
}

/// One statistic of one metric.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reading {
    /// The metric.
    pub metric: Metric,
    /// Whether higher or lower is better.
    pub better: Better,
    /// What its values are measured in.
    pub scale: Scale,
    /// The arm's units that have a value.
    pub units: u64,
    /// `mean` over commands or time, or the `p95` or `p99` player.
    pub statistic: &'static str,
    /// The arm's value and, unless it is the control, its difference from the control.
    #[serde(flatten)]
    pub comparison: Comparison,
}

impl ArmReadout {
    /// The metric's mean against the control's.
    pub fn mean(&self, metric: Metric) -> &Comparison {
        &self.reading(metric).comparison
    }

    /// The same, with its number of units.
    pub fn reading(&self, metric: Metric) -> &Reading {
        let is_mean = |it: &&Reading| it.metric == metric && it.statistic == "mean";
        let mean = self.metrics.iter().find(is_mean);
        mean.expect("every metric has a mean")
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
