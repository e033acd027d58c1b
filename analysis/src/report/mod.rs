//! An experiment's report from the database, and the same statistics on any [`table`].

mod grid;
mod platforms;
pub mod table;
mod text;

use serde::Serialize;
use slackline_control::Store;
pub use slackline_control::{PhaseState, Query};
use slackline_experiments::readout::Readout;
use sqlx::PgPool;

pub use self::platforms::PlatformTotals;

/// One phase of an experiment. It prints as `slackline report` does, and with `{:#}` in full.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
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

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The query was refused, or the database failed.
    #[error(transparent)]
    Store(#[from] slackline_control::Error),
    /// The rows could not be grouped.
    #[error("cannot total the rows: {0}")]
    Totals(String),
}

impl Error {
    /// Whether the caller can mend it by asking differently.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Store(cause) if cause.is_bad_input())
    }
}

/// The report of one phase; `None` if no such experiment is stored or has rows.
pub async fn load(pool: &PgPool, query: &Query) -> Result<Option<Report>, Error> {
    let Some(evidence) = Store::new(pool.clone()).evidence(query).await? else {
        return Ok(None);
    };
    let experiment = query.experiment.clone();
    let report = tokio::task::spawn_blocking(move || {
        let platforms = platforms::totals(&evidence.plays, &evidence.readout);
        Ok(Some(Report {
            experiment,
            phase: evidence.phase,
            phases: evidence.phases,
            state: evidence.state,
            simulated: evidence.simulated,
            platforms: platforms.map_err(|cause| Error::Totals(cause.to_string()))?,
            readout: evidence.readout,
        }))
    });
    report
        .await
        .map_err(|cause| Error::Totals(cause.to_string()))?
}

/// Every experiment that is stored or has rows, the most recent first.
pub async fn experiments(pool: &PgPool) -> Result<Vec<String>, Error> {
    Ok(Store::new(pool.clone()).names().await?)
}
