//! Whether a phase still enrols players, and if not, why.

use slackline_experiments::State;
pub use slackline_experiments::readout::scope::PhaseState;

use super::{Phase, Store};
use crate::control::Error;

impl Store {
    /// Where a stored phase stands now.
    pub async fn state(&self, phase: &Phase) -> Result<PhaseState, Error> {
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
