//! A report from the database.

use slackline_telemetry::control::{Query, Store};
use sqlx::PgPool;

use super::{Report, platforms};

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The query was refused, or the database failed.
    #[error(transparent)]
    Store(#[from] slackline_telemetry::control::Error),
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
        Some(Report {
            experiment,
            phase: evidence.phase,
            phases: evidence.phases,
            state: evidence.state,
            simulated: evidence.simulated,
            platforms: platforms::totals(&evidence.plays, &evidence.readout),
            readout: evidence.readout,
        })
    });
    report
        .await
        .map_err(|cause| Error::Totals(cause.to_string()))
}

/// Every experiment that is stored or has rows, the most recent first.
pub async fn experiments(pool: &PgPool) -> Result<Vec<String>, Error> {
    Ok(Store::new(pool.clone()).names().await?)
}
