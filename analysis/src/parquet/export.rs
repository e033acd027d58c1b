//! One table or view as a Parquet file, a row group at a time.

use std::io::Write;

use chrono::{DateTime, NaiveDate, Utc};
use futures_util::TryStreamExt;
use polars::prelude::{Column, DataFrame, PolarsError};
use slackline_telemetry::{
    control::Store,
    query::{pseudonym, stored_names},
};
use sqlx::{AssertSqlSafe, Executor, PgPool, SqlSafeStr, Statement};

use super::{
    cells::{self, Cells},
    portable,
};

/// The name under which the stored phases are exported. A report needs them beside the rows.
pub(super) const PHASES: &str = "phases";

/// Tables whose rows go when the windows of their day do.
const SHORT_LIVED: [&str; 4] = [
    "player_windows",
    "experiment_windows",
    "shadow_scores",
    "server_health",
];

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
const SOURCES: [Source; 9] = [
    Source { name: "player_windows", time: "time", experiment: Some(IN_ANY_EXPERIMENT), has_players: true },
    Source { name: "experiment_windows", time: "time", experiment: Some(IN_EXPERIMENT), has_players: true },
    Source { name: "exposures", time: "time", experiment: Some(IN_EXPERIMENT), has_players: true },
    Source { name: "outcomes", time: "coalesce(time, stored_at)", experiment: Some("experiment IN ('', $3)"), has_players: true },
    Source { name: "shadow_scores", time: "time", experiment: Some(IN_ANY_EXPERIMENT), has_players: true },
    Source { name: "player_totals", time: "first_time", experiment: Some(IN_EXPERIMENT), has_players: true },
    Source { name: "time_totals", time: "bucket", experiment: Some(IN_EXPERIMENT), has_players: false },
    Source { name: "shadow_totals", time: "bucket", experiment: Some(IN_EXPERIMENT), has_players: false },
    Source { name: "server_health", time: "time", experiment: None, has_players: false },
];

/// The names that [`Export::table`] takes.
pub fn tables() -> impl Iterator<Item = &'static str> {
    SOURCES.iter().map(|source| source.name).chain([PHASES])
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
    /// No table has this name.
    #[error("cannot export {:?}; expected one of {}", .0, Vec::from_iter(tables()).join(", "))]
    UnknownTable(String),
    /// The table, and what it cannot be filtered by.
    #[error("{0} has no {1} to choose by; leave that out")]
    UnknownFilter(&'static str, &'static str),
    /// The database failed.
    #[error(transparent)]
    Database(#[from] slackline_telemetry::Error),
    /// The file could not be written.
    #[error("cannot write Parquet")]
    Write(#[from] PolarsError),
}

impl From<sqlx::Error> for ExportError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error.into())
    }
}

impl Export {
    /// Writes the rows, in order of time and from one snapshot, and returns how many there were.
    ///
    /// # Errors
    /// If the table is unknown or cannot be filtered as asked, or reading or writing fails.
    pub async fn write(&self, pool: &PgPool, file: impl Write) -> Result<u64, ExportError> {
        if self.table == PHASES {
            return self.write_phases(pool, file).await;
        }
        let sql = AssertSqlSafe(self.statement()?).into_sql_str();
        let players = match &self.player {
            Some(player) => Some(stored_names(pool, player).await?),
            None => None,
        };
        let notes = self.notes(pool).await?;
        let mut connection = pool.acquire().await?;
        let statement = connection.prepare(sql).await?;
        let mut columns = Vec::from_iter(statement.columns().iter().filter_map(cells::for_column));
        let take_group = |columns: &mut [Box<dyn Cells>]| {
            DataFrame::new_infer_height(columns.iter_mut().map(|cells| cells.take()).collect())
        };
        let schema = take_group(&mut columns)?.schema().clone();
        let mut writer = portable::noted_writer(file, &schema, notes).batched(&schema)?;

        let query = statement.query().bind(self.since).bind(self.until);
        let query = query.bind(&self.experiment).bind(players);
        let mut rows = query.fetch(&mut *connection);
        let mut count = 0;
        while let Some(row) = rows.try_next().await? {
            columns.iter_mut().try_for_each(|cells| cells.push(&row))?;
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

    /// The last UTC day of the asked span whose rows retention has deleted, if there is one. Its
    /// totals are kept longer, and show that it had some.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn last_expired_day(&self, pool: &PgPool) -> Result<Option<NaiveDate>, ExportError> {
        if !SHORT_LIVED.contains(&self.table.as_str()) {
            return Ok(None);
        }
        let day = sqlx::query_scalar::<_, Option<DateTime<Utc>>>(
            "SELECT max(bucket) FROM time_totals
             WHERE grain = 'day' AND experiment = coalesce($3, '') AND windows > 0
                AND bucket + interval '24 hours' <= coalesce((SELECT min(time) FROM windows), 'infinity')
                AND bucket + interval '24 hours' > coalesce($1::timestamptz, '-infinity')
                AND bucket < coalesce($2::timestamptz, 'infinity')",
        );
        let day = day.bind(self.since).bind(self.until).bind(&self.experiment);
        Ok(day.fetch_one(pool).await?.map(|it| it.date_naive()))
    }

    /// What a report must know of a file: up to when it is complete, and a fingerprint of the key
    /// of its pseudonyms, unless the role may not use that.
    async fn notes(&self, pool: &PgPool) -> Result<Vec<(&'static str, String)>, ExportError> {
        // It is complete up to the first row that it lacks.
        let next = match self.table.as_str() {
            "player_windows" => "SELECT min(time) FROM windows WHERE time >= $1",
            "outcomes" => {
                "SELECT min(coalesce(time, stored_at)) FROM outcomes WHERE coalesce(time, stored_at) >= $1"
            }
            _ => "$1",
        };
        let ask = sqlx::query_as::<_, (DateTime<Utc>, bool)>(AssertSqlSafe(format!(
            "SELECT least(now(), ({next})), has_table_privilege('pseudonym_key', 'SELECT')"
        )));
        let (until, has_key) = ask.bind(self.until).fetch_one(pool).await?;
        let mut notes = vec![("slackline.until_us", until.timestamp_micros().to_string())];
        if has_key {
            notes.push(("slackline.key", pseudonym(pool, "slackline.key").await?));
        }
        Ok(notes)
    }

    async fn write_phases(&self, pool: &PgPool, file: impl Write) -> Result<u64, ExportError> {
        if self.since.is_some() || self.until.is_some() || self.player.is_some() {
            return Err(ExportError::UnknownFilter(PHASES, "time or player"));
        }
        let store = Store::new(pool.clone());
        let (mut names, mut numbers, mut states, mut files) = (vec![], vec![], vec![], vec![]);
        for phase in store.phases(self.experiment.as_deref()).await? {
            states.push(store.state(&phase).await?.to_string());
            files.push(phase.definition.without_testers().to_toml());
            numbers.push(i64::from(phase.phase));
            names.push(phase.experiment);
        }
        let mut frame = DataFrame::new_infer_height(vec![
            Column::new("experiment".into(), names),
            Column::new("phase".into(), numbers),
            Column::new("state".into(), states),
            Column::new("definition".into(), files),
        ])?;
        portable::noted_writer(file, frame.schema(), self.notes(pool).await?).finish(&mut frame)?;
        Ok(frame.height() as u64)
    }

    fn statement(&self) -> Result<String, ExportError> {
        let source = SOURCES.iter().find(|source| source.name == self.table);
        let source = source.ok_or_else(|| ExportError::UnknownTable(self.table.clone()))?;
        let Source { name, time, .. } = *source;
        let lacks = |what| ExportError::UnknownFilter(name, what);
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
