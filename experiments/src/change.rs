//! The changes that an operator or a guardrail can make to a configuration.

use crate::{
    CohortDefault, Config, Error, Experiment, Origin, Settings, State,
    error::one_of,
    file::check_recorded,
    phase::{leans_on, starts_phase},
};

/// One change. Where `cohort` is `None`, it concerns every cohort of the experiment.
#[derive(Clone, Debug, PartialEq)]
#[allow(
    missing_docs,
    reason = "the fields are names, explained with each variant"
)]
pub enum Change {
    /// Adds or replaces the file's experiments, and the defaults if it has any. Other experiments,
    /// promotions, paused arms and the kill switch stay as they are.
    Apply(Box<Config>),
    /// Sets the share of units that are enrolled.
    Ramp { experiment: String, coverage: f64 },
    /// Returns an experiment's players, or one arm's, to the default.
    Pause {
        experiment: String,
        arm: Option<String>,
        cohort: Option<String>,
    },
    /// Undoes a pause or a stop. An arm or a stopped experiment comes back in a new phase.
    Resume {
        experiment: String,
        arm: Option<String>,
        cohort: Option<String>,
    },
    /// Ends an experiment.
    Stop { experiment: String },
    /// Makes an arm a cohort's default, and stops the experiment once no cohort is left.
    Promote {
        experiment: String,
        arm: String,
        cohort: Option<String>,
    },
    /// Undoes a promotion.
    Demote {
        experiment: String,
        cohort: Option<String>,
    },
    /// Turns the kill switch on or off. While it is on, everyone gets the default.
    Kill { on: bool },
    /// Switches recording on or off for the player with this pseudonym.
    Record { player: String, on: bool },
}

impl Change {
    /// The command that makes it, for the audit trail.
    pub fn action(&self) -> &'static str {
        match self {
            Self::Apply(_) => "apply",
            Self::Ramp { .. } => "ramp",
            Self::Pause { .. } => "pause",
            Self::Resume { .. } => "resume",
            Self::Stop { .. } => "stop",
            Self::Promote { .. } => "promote",
            Self::Demote { .. } => "demote",
            Self::Kill { .. } => "kill",
            Self::Record { .. } => "record",
        }
    }
}

/// Stopped experiments beyond this many leave the configuration, oldest first. Their phases stay
/// in the database.
const KEPT_STOPPED: usize = 64;

impl Config {
    /// This configuration after `change`, or why it cannot be made.
    pub fn changed(&self, change: &Change) -> Result<Self, Error> {
        self.changed_by_all(std::slice::from_ref(change))
    }

    /// Makes several changes at once. Only the end result has to be valid.
    pub fn changed_by_all(&self, changes: &[Change]) -> Result<Self, Error> {
        let mut next = self.clone();
        for change in changes {
            next.change(change)?;
        }
        let moved_defaults = self.default.keys_that_differ(&next.default);
        for experiment in &mut next.experiments {
            experiment.state = Some(experiment.state());
            experiment.states_coverage = true;
            if let Some(before) = self.experiment(&experiment.name) {
                let moved = !experiment.is_stopped() && leans_on(experiment, &moved_defaults);
                let least = before.phase + u32::from(moved || starts_phase(before, experiment));
                experiment.phase = experiment.phase.max(least);
            }
        }
        let stopped = next.experiments.iter().filter(|e| e.is_stopped()).count();
        let mut excess = stopped.saturating_sub(KEPT_STOPPED);
        next.experiments.retain(|experiment| {
            let drop = excess > 0 && experiment.is_stopped();
            excess -= usize::from(drop);
            !drop
        });
        // Servers will read it from text, so it must pass exactly the checks that they make.
        let reread = next.to_toml().parse();
        reread.map_err(|error| Error {
            line: None,
            ..error
        })
    }

    /// The changes that follow from replacing the file `before` with this one: what differs is
    /// applied, what is new runs, and what has gone from the file is stopped in `live`.
    pub fn changes_since(&self, before: &Self, live: &Self) -> Vec<Change> {
        let mut file = self.clone();
        file.experiments
            .retain(|e| before.experiment(&e.name) != Some(e));
        for experiment in &mut file.experiments {
            let stopped = live
                .experiment(&experiment.name)
                .is_some_and(Experiment::is_stopped);
            if stopped && before.experiment(&experiment.name).is_none() {
                experiment.state = Some(experiment.state());
            }
        }
        if (&file.default, &file.cohort_defaults) == (&before.default, &before.cohort_defaults) {
            file.default = Settings::default();
            file.cohort_defaults.clear();
        }
        file.killed &= !before.killed;
        file.recorded.retain(|player| !before.records(player));
        let gone = before
            .experiments
            .iter()
            .map(|e| &e.name)
            .filter(|name| self.experiment(name).is_none() && live.experiment(name).is_some());
        let stops = gone.map(|name| Change::Stop {
            experiment: name.clone(),
        });
        stops.chain([Change::Apply(Box::new(file))]).collect()
    }

    fn change(&mut self, change: &Change) -> Result<(), Error> {
        match change {
            Change::Apply(file) => {
                check_recorded(file)?;
                self.merge(file);
            }
            Change::Ramp {
                experiment,
                coverage,
            } => self.live(experiment)?.coverage = *coverage,
            Change::Pause {
                experiment,
                arm,
                cohort,
            } => pause(self.live(experiment)?, arm, cohort, true)?,
            Change::Resume {
                experiment,
                arm,
                cohort,
            } => pause(self.find(experiment)?, arm, cohort, false)?,
            Change::Stop { experiment } => self.find(experiment)?.state = Some(State::Stopped),
            Change::Promote {
                experiment,
                arm,
                cohort,
            } => self.promote(experiment, arm, cohort)?,
            Change::Demote { experiment, cohort } => {
                let count = self.cohort_defaults.len();
                self.demote(experiment, cohort.as_deref());
                if self.cohort_defaults.len() == count {
                    let message = "no such promotion; `slackline experiment list` shows them";
                    return Err(Error::new(format!("experiment.{experiment}"), message));
                }
            }
            Change::Kill { on } => self.killed = *on,
            Change::Record { player, on } => {
                if !on {
                    self.recorded.retain(|other| other != player);
                } else if !self.records(player) {
                    self.recorded.push(player.clone());
                }
            }
        }
        Ok(())
    }

    fn find(&mut self, name: &str) -> Result<&mut Experiment, Error> {
        let fix = match &self.experiments[..] {
            [] => "apply a file first".to_owned(),
            all => format!("expected {}", one_of(all.iter().map(|e| &e.name))),
        };
        let found = self.experiments.iter_mut().find(|e| e.name == name);
        found.ok_or_else(|| Error::new("", format!("unknown experiment {name:?}; {fix}")))
    }

    fn live(&mut self, name: &str) -> Result<&mut Experiment, Error> {
        let experiment = self.find(name)?;
        if experiment.is_stopped() {
            return Err(refusal(experiment, "it is stopped; resume it first".into()));
        }
        Ok(experiment)
    }

    fn merge(&mut self, file: &Self) {
        self.killed |= file.killed;
        for player in &file.recorded {
            if !self.records(player) {
                self.recorded.push(player.clone());
            }
        }
        if file.default != Settings::default() || !file.cohort_defaults.is_empty() {
            self.default = file.default.clone();
            self.cohort_defaults.retain(|d| d.promoted.is_some());
            for default in &file.cohort_defaults {
                let origin = default.promoted.as_ref();
                if origin.is_none_or(|o| self.promoted(&o.experiment, &default.name).is_none()) {
                    self.cohort_defaults.push(default.clone());
                }
            }
        }
        for new in &file.experiments {
            let mut new = new.clone();
            let Ok(old) = self.find(&new.name) else {
                self.experiments.push(new);
                continue;
            };
            new.state = new.state.or(old.state);
            new.phase = new.phase.max(old.phase);
            if !new.states_coverage {
                new.coverage = old.coverage;
            }
            // An arm that did harm stays paused until it is resumed or given other settings.
            for arm in new.arms.iter_mut().filter(|arm| arm.name != new.control) {
                let same = old.arm(&arm.name).filter(|a| a.settings == arm.settings);
                for cohort in same.iter().flat_map(|same| &same.paused_in) {
                    let kept = new.cohorts.iter().any(|c| c.name == *cohort);
                    if kept && !arm.paused_in.contains(cohort) {
                        arm.paused_in.push(cohort.clone());
                    }
                }
            }
            *old = new;
        }
    }

    fn promote(&mut self, name: &str, arm: &str, only: &Option<String>) -> Result<(), Error> {
        let experiment = self.find(name)?.clone();
        let winner = &experiment.arms[arm_index(&experiment, arm)?];
        let chosen = cohort_names(&experiment, only)?;
        for (index, cohort) in experiment.cohorts.iter().enumerate() {
            if !chosen.contains(&cohort.name) || self.promoted(name, &cohort.name) == Some(arm) {
                continue;
            }
            if winner.paused_in.contains(&cohort.name) {
                let message = format!(
                    "arm {arm:?} is paused in cohort {:?}; promote it in another cohort, or \
                     resume it first",
                    cohort.name
                );
                return Err(refusal(&experiment, message));
            }
            let earlier = experiment.cohorts[..index].iter().map(|c| c.target.clone());
            let default = CohortDefault {
                name: cohort.name.clone(),
                target: cohort.target.clone(),
                except: earlier.filter(|t| t.overlaps(&cohort.target)).collect(),
                settings: winner.settings.clone(),
                promoted: Some(Origin {
                    experiment: name.to_owned(),
                    arm: arm.to_owned(),
                }),
            };
            self.demote(name, Some(&cohort.name));
            self.cohort_defaults.insert(0, default);
        }
        let mut cohorts = experiment.cohorts.iter();
        if cohorts.all(|cohort| self.promoted(name, &cohort.name).is_some()) {
            self.find(name)?.state = Some(State::Stopped);
        }
        Ok(())
    }

    fn demote(&mut self, experiment: &str, cohort: Option<&str>) {
        self.cohort_defaults.retain(|default| {
            let from = default.promoted.as_ref().map(|o| o.experiment.as_str());
            from != Some(experiment) || cohort.is_some_and(|name| name != default.name)
        });
    }
}

fn refusal(experiment: &Experiment, message: String) -> Error {
    Error::new(format!("experiment.{}", experiment.name), message)
}

fn arm_index(experiment: &Experiment, name: &str) -> Result<usize, Error> {
    let mut arms = experiment.arms.iter();
    arms.position(|arm| arm.name == name).ok_or_else(|| {
        let known = one_of(experiment.arms.iter().map(|arm| &arm.name));
        refusal(
            experiment,
            format!("unknown arm {name:?}; expected {known}"),
        )
    })
}

fn cohort_names(experiment: &Experiment, only: &Option<String>) -> Result<Vec<String>, Error> {
    let all: Vec<_> = experiment.cohorts.iter().map(|c| c.name.clone()).collect();
    match only {
        None => Ok(all),
        Some(name) if all.contains(name) => Ok(vec![name.clone()]),
        Some(name) => {
            let message = format!("unknown cohort {name:?}; expected {}", one_of(all));
            Err(refusal(experiment, message))
        }
    }
}

fn pause(
    experiment: &mut Experiment,
    arm: &Option<String>,
    cohort: &Option<String>,
    paused: bool,
) -> Result<(), Error> {
    let Some(arm) = arm else {
        if cohort.is_some() {
            return Err(refusal(
                experiment,
                "name the arm as well as the cohort".into(),
            ));
        }
        experiment.state = Some(if paused {
            State::Paused
        } else {
            State::Running
        });
        return Ok(());
    };
    let (index, cohorts) = (
        arm_index(experiment, arm)?,
        cohort_names(experiment, cohort)?,
    );
    let paused_in = &mut experiment.arms[index].paused_in;
    for cohort in cohorts {
        if !paused {
            paused_in.retain(|name| *name != cohort);
        } else if !paused_in.contains(&cohort) {
            paused_in.push(cohort);
        }
    }
    Ok(())
}
