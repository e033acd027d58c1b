//! What `slackline database status` shows.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgPool, types::Json};

use super::retention::Retention;
use crate::Error;

/// What a database holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// The server's version.
    pub postgres: String,
    /// The last migration.
    pub schema: u32,
    /// The whole database's size on disk.
    pub bytes: u64,
    /// Rows in `player_windows`.
    pub windows: u64,
    /// When the oldest of them began.
    pub first: Option<DateTime<Utc>>,
    /// When the newest did.
    pub last: Option<DateTime<Utc>>,
    /// Records that could not be stored.
    pub set_aside: u64,
    /// The ten commonest reasons, with their counts.
    pub reasons: Vec<(String, u64)>,
    /// For how long data is kept.
    pub retention: Retention,
    /// Whether a day is deleted only once it has been archived.
    pub is_archived: bool,
    /// The background jobs that have ever run.
    pub jobs: Vec<JobHealth>,
}

/// A row of the view `job_health`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobHealth {
    /// Its name.
    pub job: String,
    /// When a turn last succeeded.
    pub succeeded_at: Option<DateTime<Utc>>,
    /// Whether the next success is overdue.
    pub is_stopped: bool,
    /// Why the last turn failed, if it did.
    pub problem: Option<String>,
}

/// Quick at any size: it counts the windows from their totals.
pub async fn status(pool: &PgPool) -> Result<Status, Error> {
    let status = sqlx::query_scalar(
        "SELECT json_build_object(
            'postgres', current_setting('server_version'),
            'schema', (SELECT max(version) FROM _sqlx_migrations),
            'bytes', pg_database_size(current_database()),
            'windows', (SELECT coalesce(sum(windows), 0) FROM time_totals
                        WHERE grain = 'day' AND experiment = '' AND bucket >= date_bin('24 hours', first, 'epoch')),
            'first', first, 'last', last,
            'set_aside', (SELECT count(*) FROM set_aside),
            'reasons', ARRAY(SELECT json_build_array(reason, count(*)) FROM set_aside
                             GROUP BY reason ORDER BY count(*) DESC, reason LIMIT 10),
            'is_archived', (SELECT archived_before IS NOT NULL FROM retention),
            'jobs', ARRAY(SELECT to_json(job_health) FROM job_health ORDER BY job),
            'retention', (SELECT to_json(retention) FROM retention))
         FROM (SELECT min(time) AS first, max(time) AS last FROM windows) ends",
    );
    let Json(status) = status.fetch_one(pool).await?;
    Ok(status)
}
