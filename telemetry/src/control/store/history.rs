//! Who changed what, the phases that came of it, and which servers have caught up.

use chrono::{DateTime, Utc};
use serde::Serialize;
use slackline_experiments::Config;
use sqlx::{Row, postgres::PgRow};

use super::Store;
use crate::control::Error;

/// One version in the audit trail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ServerVersion {
    /// The server's name.
    pub server: String,
    /// Its version.
    pub version: i64,
}

impl Store {
    /// The last `limit` changes, newest first: all of them, or those that affected one experiment.
    pub async fn audit(
        &self,
        experiment: Option<&str>,
        limit: u32,
    ) -> Result<Vec<AuditEntry>, Error> {
        let sql = "SELECT version, time, actor, action, reason, changes, experiments \
                   FROM experiment_versions WHERE $1::text IS NULL OR $1 = ANY (experiments) \
                   ORDER BY version DESC LIMIT $2";
        let entry = |row: PgRow| {
            Ok(AuditEntry {
                version: row.try_get("version")?,
                time: row.try_get("time")?,
                actor: row.try_get("actor")?,
                action: row.try_get("action")?,
                reason: row.try_get("reason")?,
                changes: row.try_get("changes")?,
                experiments: row.try_get("experiments")?,
            })
        };
        let query = sqlx::query(sql).bind(experiment).bind(i64::from(limit));
        Ok(query.try_map(entry).fetch_all(&self.pool).await?)
    }

    /// The phases of one experiment or of all, newest first.
    pub async fn phases(&self, experiment: Option<&str>) -> Result<Vec<Phase>, Error> {
        let sql = "SELECT experiment, phase, simulation, started_at, ended_at, definition \
                   FROM experiment_phases WHERE $1::text IS NULL OR experiment = $1 \
                   ORDER BY started_at DESC, phase DESC";
        let phase = |row: &PgRow| {
            Ok(Phase {
                experiment: row.try_get("experiment")?,
                phase: row.try_get::<i32, _>("phase")?.unsigned_abs(),
                simulation: row.try_get("simulation")?,
                started_at: row.try_get("started_at")?,
                ended_at: row.try_get("ended_at")?,
                definition: row
                    .try_get::<&str, _>("definition")?
                    .parse()
                    .map_err(Error::Unreadable)?,
            })
        };
        let rows = sqlx::query(sql)
            .bind(experiment)
            .fetch_all(&self.pool)
            .await?;
        rows.iter().map(phase).collect()
    }

    /// The servers that have reported in the last half minute.
    pub async fn servers(&self) -> Result<Vec<ServerVersion>, Error> {
        let sql = "SELECT server, version FROM experiment_followers \
                   WHERE seen_at > now() - interval '30 seconds' ORDER BY server";
        let rows: Vec<(String, i64)> = sqlx::query_as(sql).fetch_all(&self.pool).await?;
        Ok(rows
            .into_iter()
            .map(|(server, version)| ServerVersion { server, version })
            .collect())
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
