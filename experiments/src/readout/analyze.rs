//! Compares every arm with the control, in each cohort and on each metric.

use std::collections::BTreeMap;

use super::{
    ArmReadout, CohortReadout, PlayerTotals, Reading, Readout, Study, Verdict, platforms,
    units::{self, ArmUnits},
    verdict,
};
use crate::{
    AssignedBy, Guardrail, Metric,
    stats::{Arms, CohortDifference, Comparison, Groups, Method, SampleRatio},
};

const PERCENTILES: [(&str, f64); 2] = [("p95", 0.95), ("p99", 0.99)];

impl Study<'_> {
    /// Analyses the phase.
    pub fn read(&self, players: &[PlayerTotals]) -> Readout {
        let (e, names) = (self.experiment, self.experiment.arm_names());
        let (testers, mut players): (Vec<_>, Vec<_>) = players.iter().partition(|p| p.forced);
        players.sort_by_key(|p| (&p.unit, &p.cohort, &p.player));
        let grouped = Groups::new(&players, &e.cohort_names(), &names, |p| {
            [&p.unit, &p.cohort, &p.arm]
        });
        let cohorts = e.cohort_names().into_iter().zip(grouped.cohorts);
        let cohorts = Vec::from_iter(cohorts.map(|(name, arms)| self.cohort(name, arms)));
        let (mut effects, mut cuped) = (Vec::new(), false);
        for CohortReadout { cohort, arms, .. } in &cohorts {
            let means = arms.iter().map(|arm| arm.mean(e.metric).clone());
            effects.push((cohort.as_str(), means.collect()));
            let mut readings = arms.iter().flat_map(|arm| &arm.metrics);
            cuped |= readings.any(|reading| reading.comparison.cuped);
        }
        Readout {
            platforms: platforms::totals(e, &players),
            unit: e.unit,
            metric: e.metric,
            price: e.price,
            extrapolation_price: e.prices()[0],
            control: names[self.control].to_owned(),
            sequential: self.method.is_sequential(),
            confidence: self.method.confidence(),
            cuped,
            testers: units::count_players(&testers),
            in_two_arms: grouped.in_two_arms,
            unknown: grouped.unknown,
            differences: CohortDifference::test(&names, &effects, self.method),
            cohorts,
        }
    }

    fn cohort(&self, name: &str, players: Vec<Vec<&PlayerTotals>>) -> CohortReadout {
        let units: &[_] = &Vec::from_iter(players.into_iter().map(ArmUnits::new));
        let mut arms = self.count(name, units);
        for metric in self.experiment.metrics() {
            self.measure(metric, units, &mut arms);
        }
        let counts = |arm: &ArmReadout| Some((arm.units, arm.expected_units?));
        let mut readout = CohortReadout {
            cohort: name.to_owned(),
            sample_ratio: SampleRatio::test(arms.iter().filter_map(counts)),
            arms,
            platform_differences: self.platform_differences(units),
            plan: None,
            verdict: Verdict::default(),
        };
        (readout.plan, readout.verdict) = verdict::decide(self, &readout);
        readout
    }

    /// Each arm's counts, with no metrics yet.
    fn count(&self, cohort: &str, units: &[ArmUnits<'_>]) -> Vec<ArmReadout> {
        let (e, weights) = (self.experiment, self.experiment.weights());
        let paused = |arm: usize| e.arms[arm].paused_in.iter().any(|it| it == cohort);
        // An outside system's shares are unknown unless the file states them.
        let known = e.assigned_by == AssignedBy::Hash || e.arms[0].weight.is_some();
        let checked = |arm: usize| known && weights[arm] > 0.0 && !paused(arm);
        let all_checked = || (0..units.len()).filter(|&arm| checked(arm));
        let total_units: u64 = all_checked().map(|arm| units[arm].count()).sum();
        let total_weight: f64 = all_checked().map(|arm| weights[arm]).sum();
        let readout = |(arm, units): (usize, &ArmUnits<'_>)| ArmReadout {
            arm: e.arms[arm].name.clone(),
            policy: e.arms[arm].settings.to_string(),
            units: units.count(),
            expected_units: checked(arm).then(|| total_units as f64 * weights[arm] / total_weight),
            players: units::count_players(&units.players),
            exposed: units.count() + units.without_rows,
            without_rows: units.without_rows,
            commands: units.commands(),
            paused: paused(arm),
            harm: None,
            metrics: Vec::new(),
        };
        units.iter().enumerate().map(readout).collect()
    }

    fn samples(&self, metric: Metric, units: &[ArmUnits<'_>]) -> Arms {
        let e = self.experiment;
        Arms {
            samples: units.iter().map(|a| a.sample(metric, e.prices())).collect(),
            control: self.control,
            min_units: e.min_units.into(),
        }
    }

    /// Adds one metric's mean and percentiles to `out`, and any harm that its guardrails find.
    fn measure(&self, metric: Metric, units: &[ArmUnits], out: &mut [ArmReadout]) {
        let (e, arms) = (self.experiment, self.samples(metric, units));
        let tails: Vec<_> = units
            .iter()
            .map(|arm| arm.tail(metric, e.prices()))
            .collect();
        let mut statistics = vec![("mean", arms.means(self.method))];
        for (name, share) in PERCENTILES {
            statistics.push((name, arms.percentiles(&tails, share, self.method)));
        }
        for (statistic, comparisons) in statistics {
            for (arm, comparison) in out.iter_mut().zip(comparisons) {
                arm.metrics.push(Reading {
                    metric,
                    statistic,
                    comparison,
                });
            }
        }
        // All guardrails of an experiment share one 5% chance of a false alarm.
        let tests = e.guardrails.len() * e.cohorts.len() * (e.arms.len() - 1);
        for guardrail in e.guardrails.iter().filter(|g| g.metric == metric) {
            let comparisons = arms.means(Method::sequential().among(tests));
            for (arm, comparison) in out.iter_mut().zip(comparisons) {
                arm.harm = arm.harm.take().or_else(|| harm(guardrail, &comparison));
            }
        }
    }

    /// A cohort that spans platforms could hide that an arm wins on one and loses on another.
    fn platform_differences(&self, units: &[ArmUnits]) -> Vec<CohortDifference> {
        let (e, mut platforms) = (self.experiment, BTreeMap::new());
        for (arm, units) in units.iter().enumerate() {
            for &player in &units.players {
                let arms = platforms.entry(player.platform.as_str());
                arms.or_insert_with(|| vec![Vec::new(); e.arms.len()])[arm].push(player);
            }
        }
        let mut effects = Vec::new();
        for (platform, arms) in platforms {
            let units: Vec<_> = arms.into_iter().map(ArmUnits::new).collect();
            let samples = self.samples(e.metric, &units);
            effects.push((platform, samples.means(self.method)));
        }
        let mut differences = CohortDifference::test(&e.arm_names(), &effects, self.method);
        differences.retain(|difference| difference.differs);
        differences
    }
}

/// Says so if the whole interval lies above the guardrail's limit.
fn harm(guardrail: &Guardrail, effect: &Comparison) -> Option<String> {
    let (metric, limit) = (guardrail.metric, guardrail.limit);
    let low = effect.ci_low.filter(|&low| low > limit)?;
    let [rise, low, limit] = [effect.difference?, low, limit].map(|x| metric.format_difference(x));
    Some(format!(
        "raises {metric} by {rise} (at least {low}), past the guardrail of {limit}"
    ))
}
