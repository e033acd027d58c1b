//! Exports the database's tables and views as Parquet, a row group at a time.

mod cells;
mod phases;
pub(crate) mod portable;

use std::io::Write;

use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use polars::prelude::{DataFrame, PolarsError};
use slackline_telemetry::query::stored_names;
use sqlx::{AssertSqlSafe, Column, Executor, PgPool, SqlSafeStr, Statement};

use cells::Cells;

/// Rows held in memory, and in one row group of the file.
const GROUP_ROWS: usize = 50_000;

const IN_EXPERIMENT: &str = "experiment = $3";
const IN_ANY_EXPERIMENT: &str = "(experiment = $3 OR other_enrollments @> jsonb_build_array(jsonb_build_object('experiment', $3)))";

/// What can be exported, and how it is filtered.
struct Source {
    name: &'static str,
    time: &'static str,
    experiment: Option<&'static str>,
    has_players: bool,
}

#[rustfmt::skip]
const SOURCES: [Source; 8] = [
    Source { name: "player_windows", time: "time", experiment: Some(IN_ANY_EXPERIMENT), has_players: true },
    Source { name: "experiment_windows", time: "time", experiment: Some(IN_EXPERIMENT), has_players: true },
    Source { name: "exposures", time: "time", experiment: Some(IN_EXPERIMENT), has_players: true },
    Source { name: "shadow_scores", time: "time", experiment: Some(IN_ANY_EXPERIMENT), has_players: true },
    Source { name: "player_totals", time: "first_time", experiment: Some(IN_EXPERIMENT), has_players: true },
    Source { name: "time_totals", time: "bucket", experiment: Some(IN_EXPERIMENT), has_players: false },
    Source { name: "shadow_totals", time: "bucket", experiment: Some(IN_EXPERIMENT), has_players: false },
    Source { name: "server_health", time: "time", experiment: None, has_players: false },
];

/// The names that [`Export::table`] takes.
pub fn tables() -> impl Iterator<Item = &'static str> {
    SOURCES
        .iter()
        .map(|source| source.name)
        .chain([phases::NAME])
}

/// Which rows to export.
#[derive(Clone, Debug, Default)]
pub struct Export {
    /// One of [`tables`].
    pub table: String,
    /// The earliest time.
    pub since: Option<DateTime<Utc>>,
    /// Rows are from before this.
    pub until: Option<DateTime<Utc>>,
    /// Only players of this experiment.
    pub experiment: Option<String>,
    /// Only this player, by real id or by pseudonym.
    pub player: Option<String>,
}

/// Why an export failed.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// The request was wrong, or the database failed.
    #[error(transparent)]
    Database(#[from] slackline_telemetry::Error),
    /// The stored phases could not be read.
    #[error(transparent)]
    Phases(slackline_telemetry::control::Error),
    /// The file could not be written.
    #[error("cannot write Parquet: {0}")]
    Write(String),
}

impl From<sqlx::Error> for ExportError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error.into())
    }
}

impl From<PolarsError> for ExportError {
    fn from(error: PolarsError) -> Self {
        Self::Write(error.to_string())
    }
}

impl Export {
    /// Writes the rows, in order of time and from one snapshot, and returns how many there were.
    pub async fn write(&self, pool: &PgPool, file: impl Write) -> Result<u64, ExportError> {
        if self.table == phases::NAME {
            return phases::write(self, pool, file).await;
        }
        let sql = AssertSqlSafe(self.statement()?).into_sql_str();
        let players = match &self.player {
            Some(player) => Some(stored_names(pool, player).await?),
            None => None,
        };
        let mut connection = pool.acquire().await?;
        let statement = connection.prepare(sql).await?;
        // A column of bytes is an index's key, of no use outside.
        let columns = statement.columns().iter();
        let mut columns: Vec<_> = columns
            .filter_map(|it| Some((it, Cells::for_type(it.type_info())?)))
            .collect();
        let take_group = |columns: &mut Vec<(&sqlx::postgres::PgColumn, Cells)>| {
            let columns = columns
                .iter_mut()
                .map(|(column, cells)| cells.take(column.name()));
            DataFrame::new_infer_height(columns.collect())
        };
        let schema = take_group(&mut columns)?.schema().clone();
        let mut writer = portable::writer(file, &schema).batched(&schema)?;

        let query = statement.query().bind(self.since).bind(self.until);
        let mut rows = query
            .bind(&self.experiment)
            .bind(players)
            .fetch(&mut *connection);
        let mut count = 0;
        while let Some(row) = rows.try_next().await? {
            for (column, cells) in &mut columns {
                cells.push(&row, column.ordinal())?;
            }
            count += 1;
            if count % GROUP_ROWS == 0 {
                writer.write_batch(&take_group(&mut columns)?)?;
            }
        }
        if count % GROUP_ROWS > 0 {
            writer.write_batch(&take_group(&mut columns)?)?;
        }
        writer.finish()?;
        Ok(count as u64)
    }

    fn statement(&self) -> Result<String, slackline_telemetry::Error> {
        let invalid = slackline_telemetry::Error::Invalid;
        let Some(source) = SOURCES.iter().find(|source| source.name == self.table) else {
            let known = tables().collect::<Vec<_>>().join(", ");
            return Err(invalid(format!(
                "cannot export {:?}; expected one of {known}",
                self.table
            )));
        };
        let Source { name, time, .. } = source;
        let lacks = |what| invalid(format!("{name} has no {what} to choose by; leave that out"));
        let experiment = match self.experiment {
            Some(_) => source.experiment.ok_or_else(|| lacks("experiment"))?,
            None => "true",
        };
        let player = match self.player {
            Some(_) if source.has_players => "player = ANY ($4)",
            Some(_) => return Err(lacks("player")),
            None => "true",
        };
        // The first line gives every parameter a type, used or not.
        Ok(format!(
            "SELECT * FROM {name} WHERE num_nulls($3::text, $4::text[]) >= 0
                AND {time} >= coalesce($1::timestamptz, '-infinity')
                AND {time} < coalesce($2::timestamptz, 'infinity')
                AND {experiment} AND {player} ORDER BY {time}"
        ))
    }
}

#[cfg(test)]
mod tests;
