//! Ship, keep running or stop, and why.

use super::{ArmReadout, CohortReadout, Decision, Plan, Study, Verdict};
use crate::{AssignedBy, Better, Experiment, Metric, stats::Comparison};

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

/// By how much an arm improves the deciding metric, with the ends of the interval.
#[derive(Clone, Copy, Default)]
struct Gain {
    estimate: f64,
    min: f64,
    max: f64,
}

struct Evaluation<'a> {
    study: &'a Study,
    experiment: &'a Experiment,
    cohort: &'a CohortReadout,
    control: &'a ArmReadout,
    /// Why this cohort enrols nobody now.
    halted: Option<String>,
}

/// The plan and the verdict that follow from the figures in `cohort`.
pub(super) fn decide(study: &Study, cohort: &CohortReadout) -> (Option<Plan>, Verdict) {
    let experiment = study.experiment();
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

    /// `None` without an interval.
    fn gain(&self, arm: &'a ArmReadout) -> Option<Gain> {
        let effect = self.effect(arm);
        let [estimate, a, b] = [effect.difference?, effect.ci_low?, effect.ci_high?]
            .map(|change| -self.experiment.metric.worsening(change));
        Some(Gain {
            estimate,
            min: a.min(b),
            max: a.max(b),
        })
    }

    /// `min_effect` in the metric's own unit.
    fn min_effect(&self) -> Option<f64> {
        Some(self.effect(self.control).value?.abs() * self.experiment.min_effect)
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
        if !self.study.control_known {
            let reason = "Which arm is the control? Name it with `--control ARM`, or store the \
                          experiment with `slackline experiment apply FILE`.";
            return (Decision::Undecided, None, reason.to_owned());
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
        let gain = |arm| self.gain(arm).map_or(0.0, |gain| gain.estimate);
        winners.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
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
        if arm.harm.is_some() || arm.blockers.iter().any(|it| it.shown) {
            return Standing::Out(faults(arm));
        }
        if arm.paused {
            return Standing::Out("is paused".to_owned());
        }
        if e.arm(&arm.arm).is_some_and(|arm| arm.weight == Some(0.0)) {
            return Standing::Out("has no weight".to_owned());
        }
        let Some(gain) = self.gain(arm) else {
            return Standing::Open(format!("has too little data ({})", self.lack(arm)));
        };
        let mut platforms = self.cohort.platform_differences.iter();
        if let Some(it) = platforms.find(|it| it.arm == arm.arm && it.reversal) {
            let (better, worse) = (it.better_in.join(" and "), it.worse_in.join(" and "));
            return Standing::Out(format!(
                "wins on {better} but loses on {worse}, so give those platforms cohorts of their own"
            ));
        }
        let [improves, worsens] = metric.better().verbs();
        let is_significant = effect.significant_sign(self.study.method).is_some();
        if is_significant && gain.estimate < 0.0 {
            let loss = metric.format_difference(-gain.estimate);
            Standing::Out(format!("{worsens} {metric} by {loss}"))
        } else if !arm.blockers.is_empty() {
            Standing::Open(format!("so far {}", faults(arm)))
        } else if is_significant {
            self.doubt(arm).map_or(Standing::Wins, Standing::Open)
        } else if self.min_effect().is_some_and(|min| gain.max < min) {
            let (improve, percent) = (improves.trim_end_matches('s'), self.min_effect_percent());
            Standing::Out(format!(
                "does not {improve} {metric} by as much as {percent}%"
            ))
        } else {
            Standing::Open("is not told apart from it yet".to_owned())
        }
    }

    /// Why the deciding metric has no interval.
    fn lack(&self, arm: &ArmReadout) -> String {
        let e = self.experiment;
        let (metric, min, units) = (e.metric, u64::from(e.min_units), e.unit.plural());
        let fewest = |count: &dyn Fn(&ArmReadout) -> u64| count(arm).min(count(self.control));
        if fewest(&|it| it.units) < min {
            format!("it and the control need {min} {units} each")
        } else if arm.compared_over.is_some() {
            "it and the control hardly ran at the same time".to_owned()
        } else if fewest(&|it| it.reading(metric).units) < min {
            format!("fewer than {min} {units} have a final value of {metric} yet")
        } else {
            format!("{metric} varies too little, or in too few {units}")
        }
    }

    /// A winner whose estimate is past a guardrail is not shipped, even if its interval is not. Nor
    /// is one whose guardrail still waits for its period to end.
    fn doubt(&self, arm: &ArmReadout) -> Option<String> {
        let won = self.experiment.metric;
        let [improves, _] = won.better().verbs();
        self.experiment.guardrails.iter().find_map(|guardrail| {
            let (metric, limit) = (guardrail.metric, guardrail.limit);
            let comes_later = matches!(metric, Metric::NextDayReturn | Metric::Outcome(_));
            // Where no value has been loaded yet, every unit counts as 0.
            let is_empty = metric.better() == Better::Higher
                && [arm, self.control].iter().all(|it| it.mean(metric).value == Some(0.0));
            let is_few = arm.reading(metric).units < self.experiment.min_units.into();
            if comes_later && (is_few || is_empty) {
                return Some(format!(
                    "{improves} {won}, but its guardrail on {metric} has too little data yet"
                ));
            }
            let loss = arm.mean(metric).difference.map(|it| metric.worsening(it));
            let loss = loss.filter(|&loss| loss > limit)?;
            let [loss, limit] = [loss, limit].map(|x| metric.format_difference(x));
            let worsen = metric.better().verbs()[1].trim_end_matches('s');
            Some(format!(
                "{improves} {won}, but seems to {worsen} {metric} by {loss}, past the guardrail of {limit}"
            ))
        })
    }

    fn reason_to_ship(&self, best: &'a ArmReadout, second: Option<&'a ArmReadout>) -> String {
        let (metric, gain) = (self.experiment.metric, self.gain(best).unwrap_or_default());
        let [size, min, max] =
            [gain.estimate, gain.min, gain.max].map(|x| metric.format_difference(x));
        let lift = self.effect(best).lift;
        let lift = lift.map(|lift| format!("{:.0}%; ", 100.0 * lift.abs()));
        let (arm, control, lift) = (&best.arm, &self.control.arm, lift.unwrap_or_default());
        let [improves, _] = metric.better().verbs();
        let mut reason = format!(
            "{arm} {improves} {metric} by {size} ({lift}between {min} and {max}) against {control}, \
             and breaks no guardrail."
        );
        for other in self.experiment.outcomes.iter().map(|it| it.metric()) {
            let effect = best.mean(other);
            let loss = effect.difference.map_or(0.0, |it| other.worsening(it));
            if loss > 0.0 && effect.significant_sign(self.study.method).is_some() {
                let ([_, worsens], loss) = (other.better().verbs(), other.format_difference(loss));
                reason += &format!(" But it {worsens} {other} by {loss}.");
            }
        }
        let is_close = |arm: &&'a ArmReadout| self.gain(arm).is_some_and(|it| it.max >= gain.min);
        if let Some(second) = second.filter(is_close) {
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
            let (arm, units, expected) =
                (&it.arm, it.exposed - it.without_rows, it.expected_units?);
            Some(format!("{arm} has {units} of {expected:.0}"))
        };
        let counts: Vec<_> = self.cohort.arms.iter().filter_map(count).collect();
        let (units, counts) = (self.experiment.unit.plural(), counts.join(", "));
        let faulty = self.treatments().filter(|arm| !arm.blockers.is_empty());
        let faults = String::from_iter(faulty.map(|it| format!(" {} {}.", it.arm, faults(it))));
        Some(format!(
            "The arms do not have the {units} that their weights promise ({counts}; p = {p:.1e}), \
             so no figure can be trusted. Find where they are lost, then start a new phase.{faults}"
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

/// An arm's harm and its blockers, to complete a sentence that starts with the arm.
fn faults(arm: &ArmReadout) -> String {
    let blockers = arm.blockers.iter().map(|it| it.reason.as_str());
    Vec::from_iter(arm.harm.as_deref().into_iter().chain(blockers)).join(", and ")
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
