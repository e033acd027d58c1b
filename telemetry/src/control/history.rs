//! Who changed what, the phases that came of it, and which servers have caught up.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use slackline_experiments::{Config, State, readout::scope::PhaseState};
use sqlx::{Row, postgres::PgRow, types::Json};

use super::Store;
use crate::Error;

/// One version in the audit trail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditEntry {
    /// The version that the change made.
    pub version: i64,
    /// When.
    pub time: DateTime<Utc>,
    /// Who made it.
    pub actor: String,
    /// The command, such as `ramp`.
    pub action: String,
    /// Why; may be empty.
    pub reason: String,
    /// One line for each difference from the version before.
    pub changes: Vec<String>,
    /// The experiments that it affected.
    pub experiments: Vec<String>,
}

/// A stretch of an experiment that is analysed on its own.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Phase {
    /// The experiment's name.
    pub experiment: String,
    /// The phase's number.
    pub phase: u32,
    /// Whether `slackline simulate` made it.
    pub simulation: bool,
    /// When it was stored.
    pub started_at: DateTime<Utc>,
    /// When it was stopped or replaced.
    pub ended_at: Option<DateTime<Utc>>,
    /// The experiment and its promotions, as they last stood in this phase.
    pub definition: Config,
}

/// The version that a server follows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerVersion {
    /// The server's name.
    pub server: String,
    /// Its version.
    pub version: i64,
}

impl Store {
    /// The last `limit` changes, newest first: all of them, or those that affected one experiment.
    pub async fn audit(&self, name: Option<&str>, limit: u32) -> Result<Vec<AuditEntry>, Error> {
        let sql = "SELECT coalesce(json_agg(entry ORDER BY version DESC), '[]') FROM (
                       SELECT version, time, actor, action, reason, changes, experiments
                       FROM experiment_versions WHERE $1::text IS NULL OR $1 = ANY (experiments)
                       ORDER BY version DESC LIMIT $2) entry";
        let query = sqlx::query_scalar(sql).bind(name).bind(i64::from(limit));
        let Json(entries) = query.fetch_one(&self.pool).await?;
        Ok(entries)
    }

    /// The phases of one experiment or of all, newest first.
    pub async fn phases(&self, experiment: Option<&str>) -> Result<Vec<Phase>, Error> {
        let sql = "SELECT experiment, phase, simulation, started_at, ended_at, definition \
                   FROM experiment_phases WHERE $1::text IS NULL OR experiment = $1 \
                   ORDER BY started_at DESC, phase DESC";
        let phase = |row: &PgRow| {
            let definition = row.try_get::<&str, _>("definition")?.parse();
            Ok(Phase {
                experiment: row.try_get("experiment")?,
                phase: row.try_get::<i32, _>("phase")?.unsigned_abs(),
                simulation: row.try_get("simulation")?,
                started_at: row.try_get("started_at")?,
                ended_at: row.try_get("ended_at")?,
                definition: definition.map_err(Error::UnreadableExperiments)?,
            })
        };
        let rows = sqlx::query(sql).bind(experiment).fetch_all(&self.pool);
        rows.await?.iter().map(phase).collect()
    }

    /// Where a stored phase stands now: whether it still enrols players, and if not, why.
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

    /// The servers that have reported in the last half minute.
    pub async fn servers(&self) -> Result<Vec<ServerVersion>, Error> {
        let sql = "SELECT coalesce(json_agg(f ORDER BY server), '[]') FROM experiment_followers f
                   WHERE seen_at BETWEEN now() - interval '30 seconds' AND now() + interval '30 seconds'";
        let Json(servers) = sqlx::query_scalar(sql).fetch_one(&self.pool).await?;
        Ok(servers)
    }

    /// What an operator has yet to act on after a restore, or in a database that was replaced.
    pub async fn warnings(&self) -> Result<Vec<String>, Error> {
        let warnings = sqlx::query_scalar("SELECT warning FROM experiment_warnings");
        Ok(warnings.fetch_all(&self.pool).await?)
    }

    /// Every experiment that is stored or has rows, the latest to have rows or to begin first.
    /// Rows from a clock that is ahead do not count as the latest.
    pub async fn names(&self) -> Result<Vec<String>, Error> {
        let sql = "SELECT experiment FROM (
                       SELECT experiment, started_at AS time FROM experiment_phases
                       UNION ALL
                       SELECT experiment, bucket FROM time_totals WHERE grain = 'hour' AND experiment <> ''
                   ) seen GROUP BY experiment
                   ORDER BY max(time) FILTER (WHERE time < now() + interval '5 minutes') DESC NULLS LAST, experiment";
        Ok(sqlx::query_scalar(sql).fetch_all(&self.pool).await?)
    }
}
