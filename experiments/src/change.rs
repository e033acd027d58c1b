//! The changes that an operator or a guardrail can make to a configuration.

use crate::{
    Arm, CohortDefault, Config, Error, Experiment, Origin, Settings, State,
    error::one_of,
    phase::{default_starts_phase, edit_starts_phase},
};

/// One change. Where `cohort` is `None`, it concerns every cohort of the experiment.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Change {
    /// Adds or replaces the file's experiments, and the defaults if it has any. Other experiments,
    /// promotions, paused arms and the kill switch stay as they are.
    Apply(Box<Config>),
    /// Goes back to an earlier version's defaults, promotions and experiments, and stops the others.
    /// Paused arms, the kill switch and the recorded players stay as they are.
    Rollback(Box<Config>),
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
        self.into()
    }

    /// What this change has left in `config` that its author may have meant to undo.
    pub fn left_undone(&self, config: &Config) -> Option<String> {
        match self {
            Self::Apply(file) => still_promoted(config, file),
            Self::Rollback(earlier) => {
                let differs = |e: &&Experiment| {
                    let earlier = earlier.experiment(&e.name);
                    earlier.is_some_and(|earlier| earlier.arms != e.arms)
                };
                still_paused(config.experiments.iter().filter(differs))
            }
            // Resuming an experiment leaves its arms, since a guardrail may have paused them.
            Self::Resume {
                experiment,
                arm: None,
                ..
            } => still_paused(config.experiment(experiment)),
            _ => None,
        }
    }
}

fn still_paused<'a>(experiments: impl IntoIterator<Item = &'a Experiment>) -> Option<String> {
    let paused: Vec<_> = (experiments.into_iter().flat_map(|e| &e.arms))
        .filter(|arm| !arm.paused_in.is_empty())
        .map(|arm| format!("arm {} in {}", arm.name, arm.paused_in.join(", ")))
        .collect();
    let advice = "To resume an arm, name it with --arm, or with \"arm\" in the API.";
    (!paused.is_empty()).then(|| format!("Still paused: {}. {advice}", paused.join("; ")))
}

/// The promotions that override an experiment or a default of `file`, and that it does not have.
fn still_promoted(config: &Config, file: &Config) -> Option<String> {
    let describe = |default: &CohortDefault| {
        let (Origin { experiment, arm }, cohort) = (default.promoted.as_ref()?, &default.name);
        let overrides = file.experiment(experiment).is_some() || file.has_defaults();
        (overrides && file.promoted(experiment, cohort) != Some(arm.as_str()))
            .then(|| format!("arm {arm} of {experiment} in {cohort}"))
    };
    let promoted = Vec::from_iter(config.cohort_defaults.iter().filter_map(describe));
    let advice = "A file undoes no promotion: use `slackline experiment demote NAME`, or \
                  `slackline experiment rollback VERSION` to go back to a version.";
    (!promoted.is_empty()).then(|| format!("Still promoted: {}. {advice}", promoted.join("; ")))
}

/// Stopped experiments beyond this many leave the configuration, oldest first. Their phases stay
/// in the database.
const KEPT_STOPPED: usize = 64;

impl Config {
    /// This configuration after `changes`, made in order. Only the end result has to be valid.
    ///
    /// # Errors
    /// If a change names an unknown experiment, arm or cohort, or the result is not a valid file.
    pub fn changed(&self, changes: &[Change]) -> Result<Self, Error> {
        let mut next = self.clone();
        for change in changes {
            next.change(change.clone())?;
        }
        for after in &mut next.experiments {
            after.state = Some(after.state());
            after.states_coverage = true;
            if let Some(before) = self.experiment(&after.name) {
                let new_phase = edit_starts_phase(before, after)
                    || default_starts_phase(after, &self.default, &next.default);
                after.phase = after.phase.max(before.phase + u32::from(new_phase));
            }
        }
        let stopped = next.experiments.iter().filter(|e| e.is_stopped()).count();
        let mut excess = stopped.saturating_sub(KEPT_STOPPED);
        next.experiments.retain(|experiment| {
            let drop = excess > 0 && experiment.is_stopped();
            excess -= usize::from(drop);
            !drop
        });
        next.drop_old_models()?;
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
        for e in &mut file.experiments {
            // One that left the file and has come back runs again, so it must state that.
            let stopped = live.experiment(&e.name).is_some_and(Experiment::is_stopped);
            if stopped && before.experiment(&e.name).is_none() {
                e.state = Some(e.state());
            }
        }
        if (&file.default, &file.cohort_defaults) == (&before.default, &before.cohort_defaults) {
            file.default = Settings::default();
            file.cohort_defaults.clear();
        }
        file.killed &= !before.killed;
        file.recorded.retain(|player| !before.records(player));
        let mut changes = Vec::new();
        for experiment in before.experiments.iter().map(|e| e.name.clone()) {
            if self.experiment(&experiment).is_none() && live.experiment(&experiment).is_some() {
                changes.push(Change::Stop { experiment });
            }
        }
        changes.push(Change::Apply(Box::new(file)));
        changes
    }

    fn change(&mut self, change: Change) -> Result<(), Error> {
        match change {
            Change::Apply(file) => self.merge(*file)?,
            Change::Rollback(earlier) => self.roll_back(*earlier),
            Change::Ramp {
                experiment,
                coverage,
            } => self.find_live(&experiment)?.ramp(coverage)?,
            Change::Pause {
                experiment,
                arm,
                cohort,
            } => self.find_live(&experiment)?.set_paused(arm, cohort, true)?,
            Change::Resume {
                experiment,
                arm,
                cohort,
            } => self.find(&experiment)?.set_paused(arm, cohort, false)?,
            Change::Stop { experiment } => self.find(&experiment)?.state = Some(State::Stopped),
            Change::Promote {
                experiment,
                arm,
                cohort,
            } => self.promote(&experiment, &arm, cohort)?,
            Change::Demote { experiment, cohort } => {
                if !self.demote(&experiment, cohort.as_deref()) {
                    let message = "no such promotion; `slackline experiment list` shows them";
                    return Err(Error::new(format!("experiment.{experiment}"), message));
                }
            }
            Change::Kill { on } => self.killed = on,
            Change::Record { player, on: true } => push_new(&mut self.recorded, player),
            Change::Record { player, on: false } => self.recorded.retain(|it| *it != player),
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

    fn find_live(&mut self, name: &str) -> Result<&mut Experiment, Error> {
        match self.find(name)? {
            e if e.is_stopped() => Err(e.error("it is stopped; resume it first")),
            e => Ok(e),
        }
    }

    fn has_defaults(&self) -> bool {
        self.default != Settings::default() || !self.cohort_defaults.is_empty()
    }

    fn merge(&mut self, file: Self) -> Result<(), Error> {
        let has_defaults = file.has_defaults();
        self.killed |= file.killed;
        for (number, player) in (1..).zip(file.recorded) {
            // A real id would match nobody, and would stand in the audit trail for ever.
            if player.len() != 32 || !player.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f')) {
                let fix = "`slackline database pseudonym ID` prints a player's";
                let message = format!("entry {number} is not a pseudonym; {fix}");
                return Err(Error::new("record", message));
            }
            push_new(&mut self.recorded, player);
        }
        if has_defaults {
            self.default = file.default;
            self.cohort_defaults.retain(|d| d.promoted.is_some());
            for default in file.cohort_defaults {
                let origin = default.promoted.as_ref();
                if origin.is_none_or(|o| self.promoted(&o.experiment, &default.name).is_none()) {
                    self.cohort_defaults.push(default);
                }
            }
        }
        self.add_or_replace(file.experiments);
        Ok(())
    }

    fn roll_back(&mut self, earlier: Self) {
        for e in &mut self.experiments {
            if earlier.experiment(&e.name).is_none() {
                e.state = Some(State::Stopped);
            }
        }
        (self.default, self.cohort_defaults) = (earlier.default, earlier.cohort_defaults);
        self.add_or_replace(earlier.experiments);
    }

    fn add_or_replace(&mut self, experiments: Vec<Experiment>) {
        for new in experiments {
            match self.experiments.iter_mut().find(|e| e.name == new.name) {
                Some(old) => old.replace_with(new),
                None => self.experiments.push(new),
            }
        }
    }

    fn promote(&mut self, name: &str, arm: &str, only: Option<String>) -> Result<(), Error> {
        let mut experiment = self.find(name)?.clone();
        let winner = experiment.find_arm(arm)?.clone();
        let chosen = experiment.chosen_cohorts(only)?;
        for (index, cohort) in experiment.cohorts.iter().enumerate() {
            if !chosen.contains(&cohort.name) || self.promoted(name, &cohort.name) == Some(arm) {
                continue;
            }
            if winner.paused_in.contains(&cohort.name) {
                return Err(experiment.error(format!(
                    "arm {arm:?} is paused in cohort {:?}; promote it in another cohort, or \
                     resume it first",
                    cohort.name
                )));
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

    /// Returns whether there was such a promotion.
    fn demote(&mut self, experiment: &str, cohort: Option<&str>) -> bool {
        let named = |default: &mut CohortDefault| {
            default.is_promoted_from(experiment) && cohort.is_none_or(|name| name == default.name)
        };
        self.cohort_defaults.extract_if(.., named).count() > 0
    }
}

impl Experiment {
    /// Takes the definition `new`, and keeps what operators and guardrails have done.
    fn replace_with(&mut self, mut new: Self) {
        new.state = new.state.or(self.state);
        new.phase = new.phase.max(self.phase);
        if !new.states_coverage {
            new.coverage = self.coverage;
        }
        new.keep_paused_arms_of(self);
        *self = new;
    }

    /// An arm that did harm stays paused until it is resumed or given other settings. If only its
    /// model's path was stored, the new model may well be the same one.
    pub(crate) fn keep_paused_arms_of(&mut self, other: &Self) {
        for arm in self.arms.iter_mut().filter(|arm| arm.name != self.control) {
            let old = other.arm(&arm.name).filter(|old| {
                old.settings == arm.settings
                    || (old.settings.lacks_model() && arm.settings.model().is_some())
            });
            for cohort in old.iter().flat_map(|old| &old.paused_in) {
                if self.cohorts.iter().any(|c| c.name == *cohort) {
                    push_new(&mut arm.paused_in, cohort.clone());
                }
            }
        }
    }

    fn ramp(&mut self, coverage: f64) -> Result<(), Error> {
        if !(0.0..=1.0).contains(&coverage) {
            let message = format!("found {coverage}; expected a share from 0 to 1, such as 0.25");
            return Err(self.error_at("coverage", message));
        }
        self.coverage = coverage;
        Ok(())
    }

    fn set_paused(
        &mut self,
        arm: Option<String>,
        cohort: Option<String>,
        paused: bool,
    ) -> Result<(), Error> {
        match arm {
            None if cohort.is_some() => {
                return Err(self.error("name the arm as well as the cohort"));
            }
            None if paused => self.state = Some(State::Paused),
            None => self.state = Some(State::Running),
            Some(arm) => {
                let cohorts = self.chosen_cohorts(cohort)?;
                let paused_in = &mut self.find_arm(&arm)?.paused_in;
                if paused {
                    cohorts.into_iter().for_each(|it| push_new(paused_in, it));
                } else {
                    paused_in.retain(|name| !cohorts.contains(name));
                }
            }
        }
        Ok(())
    }

    fn find_arm(&mut self, name: &str) -> Result<&mut Arm, Error> {
        let known = one_of(self.arm_names());
        let unknown = self.error(format!("unknown arm {name:?}; expected {known}"));
        self.arms.iter_mut().find(|a| a.name == name).ok_or(unknown)
    }

    /// The cohort that is named, or else all of them.
    fn chosen_cohorts(&self, only: Option<String>) -> Result<Vec<String>, Error> {
        let all = Vec::from_iter(self.cohort_names().into_iter().map(str::to_owned));
        match only {
            None => Ok(all),
            Some(name) if all.contains(&name) => Ok(vec![name]),
            Some(name) => {
                Err(self.error(format!("unknown cohort {name:?}; expected {}", one_of(all))))
            }
        }
    }
}

fn push_new(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.push(item);
    }
}
