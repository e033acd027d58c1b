//! Which phase and which players a report reads, whether the rows are in Postgres or in files.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{PlayerTotals, Readout, Span, Study};
use crate::{Arm, AssignedBy, Cohort, Config, Experiment, Settings, Unit, stats::Method};

/// A file has at most this many arms, and as many cohorts. Rows with more count as unknown.
pub const MAX_NAMES: usize = 32;

/// Where a stored phase stands now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PhaseState {
    /// It enrols players.
    Running,
    /// Its experiment is paused.
    Paused,
    /// It would run, but the kill switch is on.
    Killed,
    /// Its experiment was stopped, or promoted in every cohort.
    Stopped,
    /// A later phase took its place.
    Replaced,
    /// It is a demo's or a simulation's, and no server of the fleet follows it.
    Simulated,
}

impl PhaseState {
    /// Why waiting brings no more players, for a verdict.
    fn halted(self) -> Option<&'static str> {
        match self {
            Self::Running | Self::Simulated => None,
            Self::Paused => Some("The experiment is paused"),
            Self::Killed => Some("The kill switch is on"),
            Self::Stopped => Some("The experiment was stopped"),
            Self::Replaced => Some("A later phase has replaced this one"),
        }
    }
}

/// The rows of one arm in one phase, from one kind of player.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Extent {
    /// The phase.
    pub phase: u32,
    /// Whether the players are bots or simulated.
    pub simulated: bool,
    /// Whether matches were assigned.
    pub by_match: bool,
    /// The arm's name.
    pub arm: String,
    /// One of the rows' policies: the last in alphabetical order.
    pub policy: String,
    /// When the first interval began, in microseconds since 1970.
    pub first_us: i64,
    /// When the last one began.
    pub last_us: i64,
}

/// What is asked of an experiment's rows.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Question {
    /// The experiment's name.
    pub experiment: String,
    /// By default the [`default_phase`].
    pub phase: Option<u32>,
    /// Bots and simulations, or people. By default people, if the phase has any.
    pub simulated: Option<bool>,
    /// Only intervals from this time on are summed, in microseconds since 1970.
    pub since_us: Option<i64>,
    /// And only those from before this one.
    pub until_us: Option<i64>,
    /// Another arm to compare with than the experiment's control.
    pub control: Option<String>,
    /// Whether only some platform, region, connection or build is read.
    #[serde(default)]
    pub narrowed: bool,
}

/// Why a [`Question`] has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuestionError {
    /// The experiment, the phase that was asked for, and the phases that it has.
    #[error("experiment {0:?} has no phase {1}; it has {2:?}")]
    UnknownPhase(String, u32, Vec<u32>),
    /// The experiment, the control that was asked for, and the arms that it has.
    #[error("experiment {:?} has no arm {:?}; it has {}", .0, .1, .2.join(", "))]
    UnknownArm(String, String, Vec<String>),
}

/// The rows that answer a [`Question`].
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    /// The phase to read.
    pub phase: u32,
    /// All phases, in order.
    pub phases: Vec<u32>,
    /// Whether to read bots and simulations, and not people.
    pub simulated: bool,
    /// Play from before this time may serve as [`PlayerTotals::earlier`]; without one, none may.
    pub began_us: Option<i64>,
    /// What was asked.
    pub question: Question,
    has_bots_and_people: bool,
    elapsed_seconds: Option<f64>,
    extents: Vec<Extent>,
}

/// The phase to read if none is named: the latest that the fleet has rows for, or else the latest.
///
/// `stored` has each stored phase, and whether it is a simulation's. Once the fleet has a stored
/// phase, rows that name any other are strays, and do not count.
pub fn default_phase(
    stored: &[(u32, bool)],
    with_rows: impl IntoIterator<Item = u32>,
) -> Option<u32> {
    let is_followed = stored.iter().any(|&(_, simulation)| !simulation);
    let is_the_fleets = |&phase: &u32| match is_followed {
        true => stored.contains(&(phase, false)),
        false => !stored.contains(&(phase, true)),
    };
    let played = with_rows.into_iter().filter(is_the_fleets).max();
    played.or(stored.iter().map(|&(phase, _)| phase).max())
}

impl Scope {
    /// Chooses the rows. `stored` has each stored phase, and whether it is a simulation's.
    /// `None` if the experiment is neither stored nor has rows.
    ///
    /// # Errors
    /// If the experiment does not have the phase that is asked for.
    pub fn of(
        question: Question,
        stored: &[(u32, bool)],
        mut extents: Vec<Extent>,
    ) -> Result<Option<Self>, QuestionError> {
        let with_rows = || extents.iter().map(|e| e.phase);
        let mut phases: Vec<_> = stored.iter().map(|p| p.0).chain(with_rows()).collect();
        phases.sort_unstable();
        phases.dedup();
        let Some(default) = default_phase(stored, with_rows()) else {
            return Ok(None);
        };
        let is_simulation = |phase| stored.contains(&(phase, true));
        let phase = question.phase.unwrap_or(default);
        if !phases.contains(&phase) {
            let name = question.experiment;
            return Err(QuestionError::UnknownPhase(name, phase, phases));
        }
        // `false` is the smaller, so people are read if the phase has any.
        let in_phase = extents.iter().filter(|e| e.phase == phase);
        let default = in_phase.map(|e| e.simulated).min();
        let simulated = question
            .simulated
            .or(default)
            .unwrap_or(is_simulation(phase));
        // CUPED needs play from before any treatment, so it ends where the first phase begins.
        // Simulations have none: their players have the same names in every run.
        let is_live = |e: &&Extent| {
            e.simulated == simulated && !is_simulation(phase) && !is_simulation(e.phase)
        };
        let live = || extents.iter().filter(is_live);
        let began_us = live().map(|e| e.first_us).min();
        let own: Vec<_> = live().filter(|e| e.phase == phase).collect();
        let elapsed_seconds = elapsed_seconds(&own, &question);
        extents.retain(|e| e.phase == phase);
        extents.sort_by_key(|e| e.simulated);
        Ok(Some(Self {
            phase,
            phases,
            simulated,
            has_bots_and_people: extents.iter().any(|e| e.simulated != extents[0].simulated),
            began_us,
            elapsed_seconds,
            question,
            extents,
        }))
    }

    /// How to analyse the phase. If it is not `stored`, its arms are taken from the rows, and its
    /// cohorts are `cohorts`: those of the players who are not testers.
    ///
    /// # Errors
    /// If the control that is asked for is not one of the arms.
    pub fn study(
        &self,
        stored: Option<(&Config, PhaseState)>,
        method: Method,
        cohorts: &[String],
    ) -> Result<Study, QuestionError> {
        let config = match stored {
            Some((config, _)) => config,
            None => &self.infer(cohorts),
        };
        let (name, control) = (&self.question.experiment, self.question.control.as_deref());
        let study = Study::new(config, name, control).ok_or_else(|| {
            let arms = config.experiment(name).into_iter().flat_map(|e| &e.arms);
            let arms = arms.map(|arm| arm.name.clone()).collect();
            QuestionError::UnknownArm(name.clone(), control.unwrap_or("").to_owned(), arms)
        })?;
        let is_named_so = study.experiment().control.eq_ignore_ascii_case("control");
        Ok(Study {
            method,
            control_known: stored.is_some() || control.is_some() || is_named_so,
            has_bots_and_people: self.has_bots_and_people,
            narrowed: self.question.narrowed,
            span: Span {
                since_us: self.question.since_us,
                until_us: self.question.until_us,
            },
            elapsed_seconds: self.elapsed_seconds,
            halted: stored.and_then(|(_, state)| state.halted()),
            ..study
        })
    }

    /// [Reads](Study::read) players who are all in memory.
    ///
    /// # Errors
    /// As [`study`](Self::study) has.
    pub fn read(
        &self,
        stored: Option<(&Config, PhaseState)>,
        method: Method,
        players: &[PlayerTotals],
    ) -> Result<Readout, QuestionError> {
        let enrolled = players.iter().filter(|player| !player.forced);
        let cohorts = BTreeSet::from_iter(enrolled.map(|player| &player.cohort));
        let cohorts = Vec::from_iter(cohorts.into_iter().cloned());
        Ok(self.study(stored, method, &cohorts)?.read(players))
    }

    /// A stand-in for an experiment that was never stored. Its weights are unknown.
    fn infer(&self, cohorts: &[String]) -> Config {
        let arm = |(name, policy): (&String, &String)| Arm {
            name: name.clone(),
            settings: Settings {
                policy: policy.parse().ok(),
                ..Settings::default()
            },
            ..Arm::default()
        };
        let policies = BTreeMap::from_iter(self.extents.iter().map(|e| (&e.arm, &e.policy)));
        let arms: Vec<_> = policies.into_iter().take(MAX_NAMES).map(arm).collect();
        let cohorts = BTreeSet::from_iter(cohorts.iter().map(String::as_str));
        let cohorts = cohorts.into_iter().take(MAX_NAMES).map(Cohort::of_everyone);
        let by_match = self.extents.iter().any(|e| e.by_match);
        let experiment = Experiment {
            name: self.question.experiment.clone(),
            unit: if by_match { Unit::Match } else { Unit::Player },
            assigned_by: AssignedBy::Outside,
            control: Experiment::default_control(&arms),
            arms,
            cohorts: cohorts.collect(),
            ..Experiment::default()
        };
        Config {
            experiments: vec![experiment],
            ..Config::default()
        }
    }
}

fn elapsed_seconds(extents: &[&Extent], question: &Question) -> Option<f64> {
    let first = extents.iter().map(|e| e.first_us).min()?;
    let last = extents.iter().map(|e| e.last_us).max()?;
    let from = first.max(question.since_us.unwrap_or(first));
    let to = last.min(question.until_us.unwrap_or(last));
    Some(to.saturating_sub(from) as f64 / 1e6).filter(|seconds| *seconds > 0.0)
}
