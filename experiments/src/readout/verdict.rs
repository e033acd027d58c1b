//! Ship, keep running or stop, and why.

use std::cmp::Ordering;

use super::{ArmReadout, CohortReadout, Decision, Plan, Study, Verdict};
use crate::{AssignedBy, Experiment, stats::Comparison};

/// The chance with which a plan finds the smallest effect of interest.
const POWER: f64 = 0.8;

/// Where an arm stands against the control. A text completes a sentence that starts with the arm.
enum Standing {
    Wins,
    /// More data could make it win.
    Open(String),
    /// It cannot win.
    Out(String),
}

struct Evaluation<'a> {
    study: &'a Study<'a>,
    experiment: &'a Experiment,
    cohort: &'a CohortReadout,
    control: &'a ArmReadout,
    /// Why this cohort enrols nobody now.
    halted: Option<String>,
}

/// The plan and the verdict that follow from the figures in `cohort`.
pub(super) fn decide(study: &Study, cohort: &CohortReadout) -> (Option<Plan>, Verdict) {
    let experiment = study.experiment;
    let promoted = study.config.promoted(&experiment.name, &cohort.cohort);
    let promoted = promoted.map(|arm| format!("{arm} has been promoted here"));
    let evaluation = Evaluation {
        study,
        experiment,
        cohort,
        control: &cohort.arms[study.control],
        halted: promoted.or(study.halted.map(str::to_owned)),
    };
    let plan = evaluation.plan();
    let (decision, arm, reason) = evaluation.verdict(plan);
    let verdict = Verdict {
        decision,
        arm,
        reason,
    };
    (plan, verdict)
}

impl<'a> Evaluation<'a> {
    fn treatments(&self) -> impl Iterator<Item = &'a ArmReadout> {
        let arms = self.cohort.arms.iter();
        arms.filter(|arm| arm.arm != self.control.arm)
    }

    fn effect(&self, arm: &'a ArmReadout) -> &'a Comparison {
        arm.mean(self.experiment.metric)
    }

    /// `min_effect` in the metric's own unit.
    fn min_effect(&self) -> Option<f64> {
        Some(self.effect(self.control).value? * self.experiment.min_effect)
    }

    fn min_effect_percent(&self) -> f64 {
        (self.experiment.min_effect * 1e4).round() / 100.0
    }

    fn plan(&self) -> Option<Plan> {
        let method = self.study.method.among(self.cohort.arms.len() - 1);
        // The factor by which the number of units must grow.
        let growth = |arm| {
            let (std_error, units) = (self.effect(arm).std_error?, self.effect(arm).units);
            Some(method.units_needed(self.min_effect()?, std_error, units, POWER)? / units)
        };
        let can_win = |arm: &&'a ArmReadout| !matches!(self.standing(arm), Standing::Out(_));
        let growths = self.treatments().filter(can_win).filter_map(growth);
        let growth = growths.reduce(f64::max)?;
        let units: u64 = self.cohort.arms.iter().map(|arm| arm.units).sum();
        let elapsed = self.study.elapsed_seconds.filter(|_| self.halted.is_none());
        Some(Plan {
            units,
            units_needed: (units as f64 * growth).ceil() as u64,
            seconds_left: elapsed.map(|so_far| so_far * (growth - 1.0).max(0.0)),
        })
    }

    /// The decision, the arm to ship, and the reason.
    fn verdict(&self, plan: Option<Plan>) -> (Decision, Option<String>, String) {
        let control = &self.control.arm;
        if self.cohort.arms.len() == 1 {
            let reason =
                format!("The only arm is {control}, so there is nothing to compare it with.");
            return (Decision::Undecided, None, reason);
        }
        if let Some(reason) = self.ratio_mismatch().or_else(|| self.a_a_difference()) {
            return (Decision::Stop, None, reason);
        }
        let (mut winners, mut open, mut out) = (Vec::new(), Vec::new(), Vec::new());
        for arm in self.treatments() {
            match self.standing(arm) {
                Standing::Wins => winners.push(arm),
                Standing::Open(why) => open.push((arm.arm.as_str(), why)),
                Standing::Out(why) => out.push((arm.arm.as_str(), why)),
            }
        }
        let (undecided, halted) = match &self.halted {
            Some(why) => (
                Decision::Undecided,
                format!(" {why}, so no more players are enrolled."),
            ),
            None => (Decision::KeepRunning, String::new()),
        };
        let difference = |arm| self.effect(arm).difference.unwrap_or_default();
        winners.sort_by(|a, b| difference(a).total_cmp(&difference(b)));
        if let Some(best) = winners.first() {
            let reason = self.reason_to_ship(best, winners.get(1).copied()) + &halted;
            return (Decision::Ship, Some(best.arm.clone()), reason);
        }
        if open.is_empty() {
            let reason = format!("Keep {control}: {}.{halted}", clauses(out));
            return (Decision::Stop, None, reason);
        }
        let arms = clauses([open, out].concat());
        let outlook = plan.and_then(|it| self.outlook(it)).unwrap_or_default();
        let reason = format!("No arm is ready to replace {control}: {arms}.{outlook}{halted}");
        (undecided, None, reason)
    }

    fn standing(&self, arm: &'a ArmReadout) -> Standing {
        let (e, metric, effect) = (self.experiment, self.experiment.metric, self.effect(arm));
        if let Some(harm) = &arm.harm {
            return Standing::Out(harm.clone());
        }
        if arm.paused {
            return Standing::Out("is paused".to_owned());
        }
        if e.arm(&arm.arm).is_some_and(|arm| arm.weight == Some(0.0)) {
            return Standing::Out("has no weight".to_owned());
        }
        let Some((difference, low)) = effect.difference.zip(effect.ci_low) else {
            let (min, units) = (e.min_units, e.unit.plural());
            return Standing::Open(if arm.units.min(self.control.units) < u64::from(min) {
                format!("has too little data (it and the control need {min} {units} each)")
            } else {
                format!("has too little data ({metric} does not vary)")
            });
        };
        let mut platforms = self.cohort.platform_differences.iter();
        if let Some(it) = platforms.find(|it| it.arm == arm.arm && it.reversal) {
            let (better, worse) = (it.better_in.join(" and "), it.worse_in.join(" and "));
            return Standing::Out(format!(
                "wins on {better} but loses on {worse}, so give those platforms cohorts of their own"
            ));
        }
        let rise = metric.format_difference(difference);
        let percent = self.min_effect_percent();
        match effect.significant_sign(self.study.method) {
            Some(Ordering::Greater) => Standing::Out(format!("raises {metric} by {rise}")),
            Some(Ordering::Less) => self.doubt(arm).map_or(Standing::Wins, Standing::Open),
            _ if self.min_effect().is_some_and(|min| low > -min) => {
                Standing::Out(format!("does not lower {metric} by as much as {percent}%"))
            }
            _ => Standing::Open("is not told apart from it yet".to_owned()),
        }
    }

    /// A winner whose estimate is past a guardrail is not shipped, even if its interval is not.
    fn doubt(&self, arm: &ArmReadout) -> Option<String> {
        let won = self.experiment.metric;
        self.experiment.guardrails.iter().find_map(|guardrail| {
            let (metric, limit) = (guardrail.metric, guardrail.limit);
            let rise = arm.mean(metric).difference.filter(|&rise| rise > limit)?;
            let [rise, limit] = [rise, limit].map(|x| metric.format_difference(x));
            Some(format!(
                "lowers {won}, but seems to raise {metric} by {rise}, past the guardrail of {limit}"
            ))
        })
    }

    fn reason_to_ship(&self, best: &'a ArmReadout, second: Option<&'a ArmReadout>) -> String {
        let (metric, effect) = (self.experiment.metric, self.effect(best));
        let [gain, min, max] = [effect.difference, effect.ci_high, effect.ci_low]
            .map(|x| metric.format_difference(-x.unwrap_or(0.0)));
        let lift = effect.lift.map(|lift| format!("{:.0}%; ", -100.0 * lift));
        let (arm, control, lift) = (&best.arm, &self.control.arm, lift.unwrap_or_default());
        let mut reason = format!(
            "{arm} lowers {metric} by {gain} ({lift}between {min} and {max}) against {control}, \
             and breaks no guardrail."
        );
        if let Some(second) = second.filter(|arm| self.effect(arm).ci_low <= effect.ci_high) {
            reason += &format!(" {} also wins, and may be as good.", second.arm);
        }
        reason
    }

    /// In an A/A run every arm sets the same things, so a difference is a fault or chance.
    fn a_a_difference(&self) -> Option<String> {
        let (e, method) = (self.experiment, self.study.method);
        // An outside system may give arms a meaning that their settings do not show.
        let is_a_a = e.assigned_by == AssignedBy::Hash
            && e.arms.iter().all(|arm| arm.settings == e.arms[0].settings);
        let differs = |arm: &&'a ArmReadout| self.effect(arm).significant_sign(method).is_some();
        let arm = &self.treatments().find(differs).filter(|_| is_a_a)?.arm;
        let (control, percent) = (&self.control.arm, 100.0 * (1.0 - method.confidence()));
        Some(format!(
            "This is an A/A run, yet {arm} differs from {control}. That happens by chance in at \
             most {percent:.0}% of runs; run it again with another seed, and if it recurs, check \
             assignment and logging."
        ))
    }

    fn ratio_mismatch(&self) -> Option<String> {
        let p = self.cohort.sample_ratio.filter(|it| it.mismatch)?.p_value;
        let count = |it: &ArmReadout| {
            let (arm, units, expected) = (&it.arm, it.units, it.expected_units?);
            Some(format!("{arm} has {units} of {expected:.0}"))
        };
        let counts: Vec<_> = self.cohort.arms.iter().filter_map(count).collect();
        let (units, counts) = (self.experiment.unit.plural(), counts.join(", "));
        Some(format!(
            "The arms do not have the {units} that their weights promise ({counts}; p = {p:.1e}), \
             so no figure can be trusted. Find where they are lost, then start a new phase."
        ))
    }

    /// How much longer the cohort must run, if it has too few units.
    fn outlook(&self, plan: Plan) -> Option<String> {
        let (percent, units) = (self.min_effect_percent(), self.experiment.unit.plural());
        let (needed, so_far) = (plan.units_needed, plan.units);
        let more = |seconds| format!(": {} more at the present rate", duration(seconds));
        let time = plan.seconds_left.map(more).unwrap_or_default();
        (needed > so_far).then_some(format!(
            " Finding a change of {percent}% four times in five takes about {needed} {units}, and \
             there are {so_far}{time}."
        ))
    }
}

/// Joins arms and their standings: "a is paused; each of b and c has no weight".
fn clauses(mut arms: Vec<(&str, String)>) -> String {
    let mut clauses = Vec::new();
    while let Some((_, why)) = arms.first().cloned() {
        let alike = arms.extract_if(.., |(_, other)| *other == why);
        clauses.push(match &alike.map(|(arm, _)| arm).collect::<Vec<_>>()[..] {
            [rest @ .., last] if !rest.is_empty() => {
                format!("each of {} and {last} {why}", rest.join(", "))
            }
            only => format!("{} {why}", only.concat()),
        });
    }
    clauses.join("; ")
}

/// In the largest unit of which there are at least two, so that it is always a plural.
fn duration(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3_600.0, "hours"), (60.0, "minutes")];
    let unit = units.into_iter().find(|unit| seconds >= 2.0 * unit.0);
    let (length, name) = unit.unwrap_or((1.0, "seconds"));
    format!("{:.0} {name}", (seconds / length).max(2.0))
}
