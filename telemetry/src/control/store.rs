//! The versioned configuration in Postgres.

use std::sync::Arc;

use slackline_experiments::Change;
use slackline_fleet::Snapshot;
use sqlx::{PgExecutor, PgPool};

use crate::Error;

/// Experiments in a migrated database. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Store {
    pub(crate) pool: PgPool,
}

fn snapshot((version, text): (i64, String)) -> Result<Snapshot, Error> {
    let config = Arc::new(text.parse().map_err(Error::UnreadableExperiments)?);
    Ok(Snapshot { version, config })
}

impl Store {
    /// The pool need not be connected yet.
    pub fn new(pool: PgPool) -> Self {
        Self { pool }
    }

    /// The version that the fleet follows.
    pub async fn current(&self) -> Result<Snapshot, Error> {
        newest(&self.pool).await
    }

    /// As [`current`](Self::current) but without testers' ids, so the read-only role may call it.
    pub async fn current_without_testers(&self) -> Result<Snapshot, Error> {
        let sql = "SELECT version, config FROM experiment_versions ORDER BY version DESC LIMIT 1";
        let row = sqlx::query_as(sql).fetch_optional(&self.pool).await?;
        row.map_or(Ok(Snapshot::default()), snapshot)
    }

    /// Any version, if there is one with that number.
    pub async fn version(&self, version: i64) -> Result<Option<Snapshot>, Error> {
        let sql = "SELECT version, config FROM stored_versions WHERE version = $1";
        let row = sqlx::query_as(sql).bind(version).fetch_optional(&self.pool);
        row.await?.map(snapshot).transpose()
    }

    /// The change that goes back to `version`.
    pub async fn rollback_to(&self, version: i64) -> Result<Change, Error> {
        let unknown =
            format!("there is no version {version}; `slackline experiment history` lists them");
        let earlier = self
            .version(version)
            .await?
            .ok_or(Error::Invalid(unknown))?;
        Ok(Change::Rollback(
            Arc::unwrap_or_clone(earlier.config).into(),
        ))
    }
}

pub(super) async fn newest(connection: impl PgExecutor<'_>) -> Result<Snapshot, Error> {
    let sql = "SELECT version, config FROM stored_versions ORDER BY version DESC LIMIT 1";
    let row = sqlx::query_as(sql).fetch_optional(connection).await?;
    row.map_or(Ok(Snapshot::default()), snapshot)
}
