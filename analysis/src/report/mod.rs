//! An experiment's report from the database, and the same statistics on any [`table`].

mod platforms;
#[cfg(feature = "full")]
mod stored;
#[cfg(feature = "full")]
pub mod table;
mod text;
mod words;

use serde::Serialize;
pub use slackline_experiments::readout::scope::PhaseState;
use slackline_experiments::{
    Config,
    readout::{PlayerTotals, Readout, scope::Scope},
    stats::Method,
};
#[cfg(feature = "full")]
pub use slackline_telemetry::control::Query;

pub use self::platforms::PlatformTotals;
#[cfg(feature = "full")]
pub use self::stored::{Error, experiments, load};

/// One phase of an experiment. It prints as `slackline report` does, and with `{:#}` in full.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// The experiment's name.
    pub experiment: String,
    /// The phase that was read.
    pub phase: u32,
    /// All of its phases.
    pub phases: Vec<u32>,
    /// `None` when the experiment is known only from its rows.
    pub state: Option<PhaseState>,
    /// Whether the players are bots or simulated.
    pub simulated: bool,
    /// Totals for each platform and arm, without testers.
    pub platforms: Vec<PlatformTotals>,
    /// Intervals and verdicts for each cohort.
    #[serde(flatten)]
    pub readout: Readout,
}

impl Report {
    /// The report of `plays` that were summed elsewhere, from the rows that `scope` names. The
    /// other arguments and the error are those of [`Scope::read`].
    pub fn from_plays(
        experiment: &str,
        scope: &Scope,
        stored: Option<(&Config, PhaseState)>,
        method: Method,
        plays: &[PlayerTotals],
    ) -> Result<Self, String> {
        let readout = scope.read(stored, method, plays)?;
        Ok(Self {
            experiment: experiment.to_owned(),
            phase: scope.phase,
            phases: scope.phases.clone(),
            state: stored.map(|(_, state)| state),
            simulated: scope.simulated,
            platforms: platforms::totals(plays, &readout),
            readout,
        })
    }
}
