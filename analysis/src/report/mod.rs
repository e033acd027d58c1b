//! An experiment's report, and the same statistics on any [`table`].

#[cfg(feature = "full")]
pub mod table;
mod text;
mod words;

use serde::Serialize;
use slackline_experiments::readout::{Readout, scope::PhaseState};
#[cfg(all(feature = "full", unix))]
pub use slackline_telemetry::control::Query;
#[cfg(all(feature = "full", unix))]
use slackline_telemetry::{Error, control::Store};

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
    /// Totals for each platform, and intervals and verdicts for each cohort.
    #[serde(flatten)]
    pub readout: Readout,
}

/// The report of one phase; `None` if no such experiment is stored or has rows.
///
/// # Errors
/// If the query names a phase or an arm that the experiment lacks, or the database fails.
#[cfg(all(feature = "full", unix))]
pub async fn load(pool: &sqlx::PgPool, query: &Query) -> Result<Option<Report>, Error> {
    let evidence = Store::new(pool.clone()).evidence(query).await?;
    Ok(evidence.map(|evidence| Report {
        experiment: query.experiment.clone(),
        phase: evidence.phase,
        phases: evidence.phases,
        state: evidence.state,
        simulated: evidence.simulated,
        readout: evidence.readout,
    }))
}
