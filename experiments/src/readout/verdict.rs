//! Ship, keep running or stop, and why.

use std::{cmp::Ordering, fmt};

use serde::Serialize;

use super::{
    ArmReadout, Study,
    prose::{clauses, span},
};
use crate::{
    Unit,
    stats::{CohortDifference, Comparison, SampleRatio},
};

/// The chance with which a plan finds the smallest effect of interest.
const POWER: f64 = 0.8;

/// What to do with a cohort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// An arm beats the control and breaks no guardrail.
    Ship,
    /// More data could still change the answer.
    KeepRunning,
    /// No arm can win, or the data cannot be trusted.
    Stop,
    /// There is nothing to compare, or the question is open and no more players are coming.
    Undecided,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ship => "ship",
            Self::KeepRunning => "keep running",
            Self::Stop => "stop",
            Self::Undecided => "undecided",
        })
    }
}

/// A decision with its reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

/// Where an arm stands against the control.
enum Standing {
    /// Shown to be better, by this difference.
    Wins(f64),
    Open(String),
    Out(String),
}

pub(super) struct Judge<'a> {
    pub study: &'a Study<'a>,
    pub cohort: &'a str,
    pub control: &'a ArmReadout,
    pub arms: &'a [ArmReadout],
    pub sample_ratio: Option<SampleRatio>,
    pub platforms: &'a [CohortDifference],
}

impl<'a> Judge<'a> {
    fn rivals(&self) -> impl Iterator<Item = &'a ArmReadout> {
        self.arms.iter().filter(|arm| arm.arm != self.control.arm)
    }

    fn effect(&self, arm: &'a ArmReadout) -> Option<&'a Comparison> {
        Some(&arm.mean(self.study.experiment.metric)?.comparison)
    }

    /// `min_effect` in the metric's own unit.
    fn smallest_effect(&self) -> Option<f64> {
        let experiment = self.study.experiment;
        Some(self.control.mean(experiment.metric)?.value? * experiment.min_effect)
    }

    fn units_word(&self) -> &'static str {
        match self.study.experiment.unit {
            Unit::Player => "players",
            Unit::Match => "matches",
        }
    }

    /// Why this cohort enrols nobody now.
    fn halted(&self) -> Option<String> {
        let promotion = |arm| format!("{arm} has been promoted here");
        let promoted = self
            .study
            .config
            .promoted(&self.study.experiment.name, self.cohort);
        promoted
            .map(promotion)
            .or(self.study.halted.map(str::to_owned))
    }

    pub fn plan(&self) -> Option<Plan> {
        let method = self.study.method.among(self.arms.len() - 1);
        let growth = |arm| {
            let effect = self.effect(arm)?;
            let needed = method.units_needed(
                self.smallest_effect()?,
                effect.std_error?,
                effect.units,
                POWER,
            )?;
            Some(needed / effect.units)
        };
        let running = self
            .rivals()
            .filter(|arm| !matches!(self.standing(arm), Standing::Out(_)));
        let growth = running.filter_map(growth).reduce(f64::max)?;
        let units: u64 = self.arms.iter().map(|arm| arm.units).sum();
        Some(Plan {
            units,
            units_needed: (units as f64 * growth).ceil() as u64,
            seconds_left: self
                .study
                .elapsed_seconds
                .filter(|_| self.halted().is_none())
                .map(|so_far| so_far * (growth - 1.0).max(0.0)),
        })
    }

    pub fn verdict(&self, plan: Option<&Plan>) -> Verdict {
        let verdict = |decision, arm: Option<&str>, reason| Verdict {
            decision,
            arm: arm.map(str::to_owned),
            reason,
        };
        if self.rivals().next().is_none() {
            let only = &self.control.arm;
            let reason = format!("The only arm is {only}, so there is nothing to compare it with.");
            return verdict(Decision::Undecided, None, reason);
        }
        if let Some(ratio) = self.sample_ratio.filter(|ratio| ratio.mismatch) {
            return verdict(Decision::Stop, None, self.mismatch(ratio));
        }
        let standings: Vec<_> = self.rivals().map(|arm| (arm, self.standing(arm))).collect();
        let wins = standings
            .iter()
            .filter_map(|(arm, standing)| match standing {
                Standing::Wins(difference) => Some((*arm, *difference)),
                _ => None,
            });
        let mut winners: Vec<_> = wins.collect();
        winners.sort_by(|a, b| a.1.total_cmp(&b.1));
        let halted = self
            .halted()
            .map(|why| format!(" {why}, so no more players are enrolled."));
        let (waiting, halted) = match halted {
            Some(why) => (Decision::Undecided, why),
            None => (Decision::KeepRunning, String::new()),
        };
        if let Some(reason) = self.false_difference() {
            return verdict(Decision::Stop, None, reason);
        }
        if let Some(((best, _), others)) = winners.split_first() {
            let reason = self.case_for(best, others.first().map(|next| next.0)) + &halted;
            return verdict(Decision::Ship, Some(&best.arm), reason);
        }
        let (mut open, mut out) = (Vec::new(), Vec::new());
        for (arm, standing) in &standings {
            match standing {
                Standing::Open(why) => open.push((arm.arm.as_str(), why.as_str())),
                Standing::Out(why) => out.push((arm.arm.as_str(), why.as_str())),
                Standing::Wins(_) => {}
            }
        }
        if open.is_empty() {
            let reason = format!("Keep {}: {}.{halted}", self.control.arm, clauses(&out));
            return verdict(Decision::Stop, None, reason);
        }
        open.extend(out);
        let outlook = plan.map(|plan| self.outlook(plan)).unwrap_or_default();
        let reason = format!(
            "No arm is ready to replace {}: {}.{outlook}{halted}",
            self.control.arm,
            clauses(&open)
        );
        verdict(waiting, None, reason)
    }

    fn standing(&self, arm: &'a ArmReadout) -> Standing {
        let Study {
            experiment, method, ..
        } = *self.study;
        let metric = experiment.metric;
        if let Some(harm) = &arm.harm {
            return Standing::Out(harm.clone());
        }
        if arm.paused {
            return Standing::Out("is paused".to_owned());
        }
        if experiment
            .arm(&arm.arm)
            .is_some_and(|arm| arm.weight == Some(0.0))
        {
            return Standing::Out("has no weight".to_owned());
        }
        let tested = self
            .effect(arm)
            .and_then(|e| Some((e, e.difference?, e.ci_low?)));
        let Some((effect, difference, low)) = tested else {
            let (least, units) = (experiment.min_units, self.units_word());
            return Standing::Open(if arm.units.min(self.control.units) < u64::from(least) {
                format!("has too little data (it and the control need {least} {units} each)")
            } else {
                format!("has too little data ({metric} does not vary)")
            });
        };
        let split = self
            .platforms
            .iter()
            .find(|p| p.arm == arm.arm && p.reversal);
        if let Some(CohortDifference {
            better_in,
            worse_in,
            ..
        }) = split
        {
            let (better, worse) = (better_in.join(" and "), worse_in.join(" and "));
            return Standing::Out(format!(
                "wins on {better} but loses on {worse}, so give those platforms cohorts of their own"
            ));
        }
        match effect.shown(method) {
            Some(Ordering::Greater) => {
                Standing::Out(format!("raises {metric} by {}", metric.amount(difference)))
            }
            Some(Ordering::Less) => self
                .doubt(arm)
                .map_or(Standing::Wins(difference), Standing::Open),
            _ if self
                .smallest_effect()
                .is_some_and(|smallest| low > -smallest) =>
            {
                Standing::Out(format!(
                    "does not lower {metric} by as much as {}",
                    self.percent()
                ))
            }
            _ => Standing::Open("is not told apart from it yet".to_owned()),
        }
    }

    /// A winner that looks past a guardrail is not shipped while that is unsettled.
    fn doubt(&self, arm: &ArmReadout) -> Option<String> {
        let experiment = self.study.experiment;
        experiment.guardrails.iter().find_map(|guardrail| {
            let (metric, limit) = (guardrail.metric, guardrail.max_increase);
            let rise = arm
                .mean(metric)?
                .comparison
                .difference
                .filter(|rise| *rise > limit)?;
            let (won, rise, limit) = (experiment.metric, metric.amount(rise), metric.amount(limit));
            Some(format!(
                "lowers {won}, but seems to raise {metric} by {rise}, past the guardrail of {limit}"
            ))
        })
    }

    fn case_for(&self, best: &'a ArmReadout, next: Option<&'a ArmReadout>) -> String {
        let metric = self.study.experiment.metric;
        let effect = self.effect(best).cloned().unwrap_or_default();
        let [gain, least, most] = [effect.difference, effect.ci_high, effect.ci_low]
            .map(|x| metric.amount(-x.unwrap_or(0.0)));
        let share = effect
            .lift
            .map(|lift| format!("{:.0}%; ", -100.0 * lift))
            .unwrap_or_default();
        let close = next.filter(|next| {
            self.effect(next)
                .is_some_and(|other| other.ci_low <= effect.ci_high)
        });
        let close = close.map(|next| format!(" {} also wins, and may be as good.", next.arm));
        format!(
            "{} lowers {metric} by {gain} ({share}between {least} and {most}) against {}, and breaks no guardrail.{}",
            best.arm,
            self.control.arm,
            close.unwrap_or_default()
        )
    }

    /// In an A/A run, a difference is a fault or chance, and nothing to ship.
    fn false_difference(&self) -> Option<String> {
        let Study {
            experiment, method, ..
        } = *self.study;
        let differs =
            |arm: &&'a ArmReadout| self.effect(arm).is_some_and(|e| e.shown(method).is_some());
        // Arms that set nothing get their meaning from outside.
        let same = experiment.is_a_a() && experiment.assigned_by == crate::AssignedBy::Hash;
        let arm = self.rivals().find(differs).filter(|_| same)?;
        Some(format!(
            "This is an A/A run, yet {} differs from {}. That happens by chance in at most {:.0}% of runs; \
             run it again with another seed, and if it recurs, check assignment and logging.",
            arm.arm,
            self.control.arm,
            100.0 * (1.0 - method.confidence())
        ))
    }

    fn mismatch(&self, ratio: SampleRatio) -> String {
        let count = |arm: &ArmReadout| {
            Some(format!(
                "{} has {} of {:.0}",
                arm.arm, arm.units, arm.expected_units?
            ))
        };
        let counts: Vec<_> = self.arms.iter().filter_map(count).collect();
        format!(
            "The arms do not have the {} that their weights promise ({}; p = {:.1e}), so no figure can be \
             trusted. Find where they are lost, then start a new phase.",
            self.units_word(),
            counts.join(", "),
            ratio.p_value
        )
    }

    fn percent(&self) -> String {
        format!(
            "{}%",
            (self.study.experiment.min_effect * 1e4).round() / 100.0
        )
    }

    fn outlook(&self, plan: &Plan) -> String {
        let Plan {
            units,
            units_needed,
            seconds_left,
        } = *plan;
        if units_needed <= units {
            return String::new();
        }
        let time = seconds_left.map(|left| format!(": {} more at the present rate", span(left)));
        format!(
            " Finding a change of {} four times in five takes about {units_needed} {}, and there are {units}{}.",
            self.percent(),
            self.units_word(),
            time.unwrap_or_default()
        )
    }
}
