//! Compares every arm with the control, in each cohort and on each metric.

use std::collections::BTreeSet;

use super::{
    ArmReadout, CohortReadout, Reading, Readout, Study, Verdict, arm_sums::ArmSums, blockers,
    cohort_sums::CohortSums, verdict,
};
use crate::{
    AssignedBy, Better, Metric,
    stats::{Arms, CohortDifference, Comparison, Method, Sample, SampleRatio, holm},
};

const PERCENTILES: [(&str, f64); 2] = [("p95", 0.95), ("p99", 0.99)];

/// The statistics and verdicts, with no totals and no counts of who was left out.
pub(super) fn readout(study: &Study, sums: &[CohortSums]) -> Readout {
    let e = study.experiment();
    let is_read = |it: &Cohort| !study.narrowed || it.sums.arms.iter().any(|arm| arm.exposed > 0);
    let cohorts = sums.iter().enumerate();
    let cohorts = cohorts.map(|(index, sums)| Cohort { study, index, sums });
    let cohorts = Vec::from_iter(cohorts.filter(is_read).map(|it| it.read()));
    let (mut effects, mut cuped) = (Vec::new(), false);
    for CohortReadout { cohort, arms, .. } in &cohorts {
        let means = arms.iter().map(|arm| arm.mean(e.metric).clone());
        effects.push((cohort.as_str(), means.collect()));
        let mut readings = arms.iter().flat_map(|arm| &arm.metrics);
        cuped |= readings.any(|reading| reading.comparison.cuped);
    }
    Readout {
        platforms: Vec::new(),
        unit: e.unit,
        metric: e.metric,
        price: e.price,
        extrapolation_price: e.prices()[0],
        control: e.arms[study.control].name.clone(),
        control_known: study.control_known,
        sequential: study.method.is_sequential(),
        confidence: study.method.confidence(),
        cuped,
        has_bots_and_people: study.has_bots_and_people,
        widened: None,
        units: 0,
        testers: 0,
        cheats: 0,
        in_two_arms: 0,
        unknown: 0,
        outliers: Vec::new(),
        differences: differences(study, &effects),
        cohorts,
    }
}

/// Whether each arm's effect on the deciding metric differs between groups of players.
fn differences(study: &Study, effects: &[(&str, Vec<Comparison>)]) -> Vec<CohortDifference> {
    let e = study.experiment();
    let mut differences = CohortDifference::test(&e.arm_names(), effects, study.method);
    if e.metric.better() == Better::Higher {
        for it in &mut differences {
            std::mem::swap(&mut it.better_in, &mut it.worse_in);
        }
    }
    differences
}

struct Cohort<'a> {
    study: &'a Study,
    index: usize,
    sums: &'a CohortSums,
}

impl Cohort<'_> {
    fn read(&self) -> CohortReadout {
        let (study, e) = (self.study, self.study.experiment());
        let mut arms = self.count();
        e.metrics()
            .for_each(|metric| self.measure(metric, &mut arms));
        self.guard(&mut arms);
        for (index, arm) in arms.iter_mut().enumerate() {
            if index != study.control {
                arm.blockers = blockers::find(study, self.sums, index, arm.mean(e.metric));
            }
        }
        let counts = |arm: &ArmReadout| Some((arm.exposed - arm.without_rows, arm.expected_units?));
        let mut readout = CohortReadout {
            cohort: e.cohorts[self.index].name.clone(),
            sample_ratio: SampleRatio::sequential(arms.iter().filter_map(counts)),
            arms,
            platform_differences: self.platform_differences(),
            plan: None,
            verdict: Verdict::default(),
        };
        (readout.plan, readout.verdict) = verdict::decide(study, &readout);
        readout
    }

    /// Each arm's counts, with no metrics yet.
    fn count(&self) -> Vec<ArmReadout> {
        let (e, sums) = (self.study.experiment(), &self.sums.arms);
        let (weights, paused) = (e.weights(), |arm| self.study.is_paused(self.index, arm));
        // An outside system's shares are unknown unless the file states them.
        let known = e.assigned_by == AssignedBy::Hash || e.arms[0].weight.is_some();
        let checked = |arm: usize| known && weights[arm] > 0.0 && !paused(arm);
        let all_checked = || (0..sums.len()).filter(|&arm| checked(arm));
        let with_rows = |arm: usize| sums[arm].exposed - sums[arm].without_rows;
        let total_units: u64 = all_checked().map(with_rows).sum();
        let total_weight: f64 = all_checked().map(|arm| weights[arm]).sum();
        let readout = |(arm, sums): (usize, &ArmSums)| ArmReadout {
            arm: e.arms[arm].name.clone(),
            policy: e.arms[arm].settings.to_string(),
            units: sums.units,
            expected_units: checked(arm).then(|| total_units as f64 * weights[arm] / total_weight),
            players: sums.players.count(),
            exposed: sums.exposed,
            without_rows: sums.without_rows,
            flagged: sums.flagged,
            capped: sums.capped,
            commands: sums.commands as u64,
            paused: paused(arm),
            harm: None,
            blockers: Vec::new(),
            compared_over: self.sums.shared[arm].as_ref().map(|it| it.span),
            metrics: Vec::new(),
        };
        sums.iter().enumerate().map(readout).collect()
    }

    /// Tests each arm against the control over the time that both ran, with Holm's correction.
    /// `test` gets some arms as [`Arms`], and their sums in the same order.
    fn compare(
        &self,
        metric: Metric,
        sample: impl Fn(&ArmSums) -> Sample,
        test: impl Fn(&Arms, &[&ArmSums]) -> Vec<Comparison>,
    ) -> Vec<Comparison> {
        let compare = |sums: &[&ArmSums], control: usize| {
            let arms = Arms {
                samples: sums.iter().map(|it| sample(it)).collect(),
                control,
                min_units: self.study.experiment().min_units.into(),
            };
            test(&arms, sums)
        };
        let mut comparisons = compare(&Vec::from_iter(&self.sums.arms), self.study.control);
        for (arm, comparison) in comparisons.iter_mut().enumerate() {
            if let Some(pair) = self.sums.cut_short(arm, metric) {
                *comparison = compare(&pair, 1).swap_remove(0);
            }
        }
        let p_values = Vec::from_iter(comparisons.iter().map(|it| it.p_value));
        for (comparison, corrected) in comparisons.iter_mut().zip(holm(&p_values)) {
            comparison.p_holm = corrected;
        }
        comparisons
    }

    fn means(&self, metric: Metric, method: Method) -> Vec<Comparison> {
        let sample = |sums: &ArmSums| sums.measure(metric).sample.clone();
        self.compare(metric, sample, |arms, _| arms.means(method))
    }

    /// Adds one metric's mean and percentiles to `out`.
    fn measure(&self, metric: Metric, out: &mut [ArmReadout]) {
        let method = self.study.method;
        let mut statistics = vec![("mean", self.means(metric, method))];
        for (name, share) in PERCENTILES {
            let sample = |sums: &ArmSums| sums.measure(metric).sample.clone();
            let percentiles = self.compare(metric, sample, |arms, sums| {
                let tails = sums.iter().map(|it| it.measure(metric).tail.clone());
                arms.percentiles(&Vec::from_iter(tails), share, method)
            });
            statistics.push((name, percentiles));
        }
        for (statistic, comparisons) in statistics {
            for (index, (arm, comparison)) in out.iter_mut().zip(comparisons).enumerate() {
                let [own, _] = self.sums.pair(self.study, index, metric);
                arm.metrics.push(Reading {
                    metric,
                    better: metric.better(),
                    scale: metric.scale(),
                    units: own.measure(metric).sample.units(),
                    statistic,
                    comparison,
                });
            }
        }
    }

    /// Adds any harm that the guardrails find to `out`.
    fn guard(&self, out: &mut [ArmReadout]) {
        let e = self.study.experiment();
        let tests = e.guardrails.len() * e.cohorts.len() * (e.arms.len() - 1);
        // An experiment has one 5% chance of a false alarm, and these tests share half of it.
        let method = Method::sequential().among(2 * tests);
        for guardrail in &e.guardrails {
            let comparisons = self.means(guardrail.metric, method);
            for (arm, comparison) in out.iter_mut().zip(comparisons) {
                arm.harm = arm.harm.take().or_else(|| guardrail.broken_by(&comparison));
            }
        }
        let cohort = &e.cohorts[self.index].name;
        for harm in self.study.harms.iter().filter(|it| it.cohort == *cohort) {
            let arms = out
                .iter_mut()
                .filter(|it| it.arm == harm.arm && it.harm.is_none());
            arms.for_each(|arm| arm.harm = Some(harm.reason.clone()));
        }
    }

    /// A cohort that spans platforms could hide that an arm wins on one and loses on another.
    fn platform_differences(&self) -> Vec<CohortDifference> {
        let (metric, method) = (self.study.experiment().metric, self.study.method);
        let arms = self.sums.arms.iter();
        let platforms = BTreeSet::from_iter(arms.flat_map(|it| it.alternatives.by_platform.keys()));
        let mut effects = Vec::new();
        for platform in platforms {
            let sample = |sums: &ArmSums| {
                let found = sums.alternatives.by_platform.get(platform);
                found.cloned().unwrap_or_default()
            };
            let means = self.compare(metric, sample, |arms, _| arms.means(method));
            effects.push((platform.as_str(), means));
        }
        let mut differences = differences(self.study, &effects);
        differences.retain(|difference| difference.differs);
        differences
    }
}
