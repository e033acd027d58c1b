//! One cohort's figures.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Plan, Study, Verdict, units::ArmUnits, verdict};
use crate::{
    AssignedBy, Guardrail, Metric,
    stats::{CohortDifference, Comparison, Method, Sample, SampleRatio},
};

const TAILS: [(&str, f64); 2] = [("p95", 0.95), ("p99", 0.99)];

/// What one cohort shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CohortReadout {
    /// The cohort's name.
    pub cohort: String,
    /// Over units with rows, in the arms that are not paused.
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
    /// The arm's own value, without CUPED.
    pub value: Option<f64>,
    /// Against the control; empty for the control itself.
    #[serde(flatten)]
    pub comparison: Comparison,
}

impl ArmReadout {
    /// One statistic of one metric.
    pub fn reading(&self, metric: Metric, statistic: &str) -> Option<&Reading> {
        self.metrics
            .iter()
            .find(|r| r.metric == metric && r.statistic == statistic)
    }

    pub(super) fn mean(&self, metric: Metric) -> Option<&Reading> {
        self.reading(metric, "mean")
    }
}

pub(super) struct Reader<'a> {
    pub study: &'a Study<'a>,
    pub cohort: &'a String,
    pub arms: &'a [ArmUnits<'a>],
    pub control: usize,
}

impl Reader<'_> {
    pub fn read(&self) -> CohortReadout {
        let mut arms = self.counts();
        let checked = || {
            arms.iter()
                .filter_map(|arm| Some((arm.units, arm.expected_units?)))
        };
        let sample_ratio = SampleRatio::test(checked());
        for &metric in Metric::ALL {
            self.measure(metric, &mut arms);
        }
        let platform_differences = self.platform_differences();
        let judge = verdict::Judge {
            study: self.study,
            cohort: self.cohort,
            control: &arms[self.control],
            arms: &arms,
            sample_ratio,
            platforms: &platform_differences,
        };
        let plan = judge.plan();
        let verdict = judge.verdict(plan.as_ref());
        CohortReadout {
            cohort: self.cohort.clone(),
            sample_ratio,
            arms,
            platform_differences,
            plan,
            verdict,
        }
    }

    fn counts(&self) -> Vec<ArmReadout> {
        let experiment = self.study.experiment;
        // An outside system's shares are unknown unless the file states them.
        let known =
            experiment.assigned_by == AssignedBy::Hash || experiment.arms[0].weight.is_some();
        let all = || {
            experiment
                .arms
                .iter()
                .zip(experiment.weights())
                .zip(self.arms)
        };
        let enrols =
            |arm: &crate::Arm, weight| weight > 0.0 && !arm.paused_in.contains(self.cohort);
        let open = all().filter(|((arm, weight), _)| enrols(arm, *weight));
        let (weights, total) = open.fold((0.0, 0), |sum, ((_, weight), units)| {
            (sum.0 + weight, sum.1 + units.units())
        });
        let count = |((arm, weight), units): ((&crate::Arm, f64), &ArmUnits<'_>)| ArmReadout {
            arm: arm.name.clone(),
            policy: arm.settings.to_string(),
            units: units.units(),
            expected_units: (known && enrols(arm, weight)).then(|| total as f64 * weight / weights),
            players: units.players(),
            exposed: units.units() + units.without_rows,
            without_rows: units.without_rows,
            commands: units.commands(),
            paused: arm.paused_in.contains(self.cohort),
            harm: None,
            metrics: Vec::new(),
        };
        all().map(count).collect()
    }

    fn measure(&self, metric: Metric, readouts: &mut [ArmReadout]) {
        let Study {
            experiment, method, ..
        } = *self.study;
        let samples: Vec<_> = self
            .arms
            .iter()
            .map(|arm| arm.sample(metric, experiment.price))
            .collect();
        let mut record = |statistic, values: Vec<Option<f64>>, comparisons: Vec<Comparison>| {
            for ((arm, value), comparison) in readouts.iter_mut().zip(values).zip(comparisons) {
                arm.metrics.push(Reading {
                    metric,
                    statistic,
                    value,
                    comparison,
                });
            }
        };
        record(
            "mean",
            samples.iter().map(Sample::value).collect(),
            self.means(&samples, method),
        );
        let tails: Vec<_> = self
            .arms
            .iter()
            .map(|arm| arm.tail(metric, experiment.price))
            .collect();
        for (statistic, share) in TAILS {
            let comparisons = self.family(&samples, |arm| {
                tails[arm].against(&tails[self.control], share, method)
            });
            record(
                statistic,
                tails.iter().map(|tail| tail.value(share)).collect(),
                comparisons,
            );
        }
        // All guardrails of an experiment share one 5% chance of a false alarm.
        let tests = experiment.guardrails.len() * experiment.cohorts.len() * (samples.len() - 1);
        for guardrail in experiment.guardrails.iter().filter(|g| g.metric == metric) {
            let comparisons = self.means(&samples, Method::sequential().among(tests));
            for (arm, comparison) in readouts.iter_mut().zip(comparisons) {
                arm.harm = arm.harm.take().or_else(|| harm(guardrail, &comparison));
            }
        }
    }

    fn means(&self, samples: &[Sample], method: Method) -> Vec<Comparison> {
        self.family(samples, |arm| {
            samples[arm].against(&samples[self.control], method)
        })
    }

    /// Each arm against the control, corrected, with no claim where there are too few units.
    fn family(&self, samples: &[Sample], compare: impl Fn(usize) -> Comparison) -> Vec<Comparison> {
        let enough =
            |arm: usize| samples[arm].units() >= u64::from(self.study.experiment.min_units);
        let each = |arm| match arm {
            _ if arm == self.control => Comparison::default(),
            _ if enough(arm) && enough(self.control) => compare(arm),
            _ => compare(arm).untested(),
        };
        let mut family: Vec<_> = (0..samples.len()).map(each).collect();
        Comparison::correct(&mut family);
        family
    }

    /// A cohort that spans platforms could hide a reversal between them.
    fn platform_differences(&self) -> Vec<CohortDifference> {
        let Study {
            experiment, method, ..
        } = *self.study;
        let mut platforms = BTreeMap::new();
        for (at, arm) in self.arms.iter().enumerate() {
            for (platform, units) in arm.by_platform() {
                let samples = platforms
                    .entry(platform)
                    .or_insert_with(|| vec![Sample::default(); self.arms.len()]);
                samples[at] = units.sample(experiment.metric, experiment.price);
            }
        }
        let effects: Vec<_> = platforms
            .iter()
            .map(|(name, samples)| (*name, self.means(samples, method)))
            .collect();
        let mut differences = CohortDifference::test(&self.study.arm_names(), &effects, method);
        differences.retain(|difference| difference.differs);
        differences
    }
}

fn harm(
    &Guardrail {
        metric,
        max_increase,
    }: &Guardrail,
    comparison: &Comparison,
) -> Option<String> {
    let least = comparison.ci_low.filter(|low| *low > max_increase)?;
    let [rise, least, limit] =
        [comparison.difference?, least, max_increase].map(|x| metric.amount(x));
    Some(format!(
        "raises {metric} by {rise} (at least {least}), past the guardrail of {limit}"
    ))
}
