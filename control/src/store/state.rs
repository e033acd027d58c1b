//! Whether a phase still enrols players, and if not, why.

use std::fmt;

use serde::Serialize;
use slackline_experiments::State;

use super::{Phase, Store};
use crate::Error;

/// Where a stored phase stands now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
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

impl fmt::Display for PhaseState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Killed => "killed",
            Self::Stopped => "stopped",
            Self::Replaced => "replaced",
            Self::Simulated => "simulated",
        })
    }
}

impl PhaseState {
    /// Why waiting brings no more players, for a verdict.
    pub(super) fn halted(self) -> Option<&'static str> {
        match self {
            Self::Running | Self::Simulated => None,
            Self::Paused => Some("The experiment is paused"),
            Self::Killed => Some("The kill switch is on"),
            Self::Stopped => Some("The experiment was stopped"),
            Self::Replaced => Some("A later phase has replaced this one"),
        }
    }
}

impl Store {
    pub(super) async fn state(&self, phase: &Phase) -> Result<PhaseState, Error> {
        let experiment = phase.definition.experiment(&phase.experiment);
        Ok(match experiment.map(|experiment| experiment.state()) {
            _ if phase.simulation => PhaseState::Simulated,
            Some(State::Stopped) => PhaseState::Stopped,
            _ if phase.ended_at.is_some() => PhaseState::Replaced,
            Some(State::Paused) => PhaseState::Paused,
            _ if self.current_without_testers().await?.config.killed() => PhaseState::Killed,
            _ => PhaseState::Running,
        })
    }
}
