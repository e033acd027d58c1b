//! Looking after the database: folding, retention and the read-only role.
//!
//! Every running pipeline and ingest service offers to fold and expire, and one at a time does.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Executor, PgConnection, PgPool, types::Json};
use tokio::time::sleep;

use crate::{Error, writer::Writer};

const FOLD_EVERY: Duration = Duration::from_secs(10);

/// What the read-only role may read besides the views. None holds a real id or the key.
const READABLE_TABLES: [&str; 12] = [
    "lab_results",
    "outcomes",
    "windows",
    "exposures",
    "exposed_players",
    "shadow_scores",
    "shadow_totals",
    "recordings",
    "server_health",
    "set_aside",
    "retention",
    "_sqlx_migrations",
];

/// For how many whole UTC days data is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// Windows, shadow scores, server health and totals by minute.
    pub windows_days: u16,
    /// Recordings.
    pub recordings_days: u16,
    /// Totals by hour, by day and by player, and exposures. At least `windows_days`.
    pub totals_days: u16,
}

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
            'retention', (SELECT to_json(retention) FROM retention))
         FROM (SELECT min(time) AS first, max(time) AS last FROM windows) ends",
    );
    let Json(status) = status.fetch_one(pool).await?;
    Ok(status)
}

/// The retention in force.
pub async fn retention(pool: &PgPool) -> Result<Retention, Error> {
    let read = sqlx::query_scalar("SELECT to_json(retention) FROM retention");
    let Json(retention) = read.fetch_one(pool).await?;
    Ok(retention)
}

/// Changes the retention for every server. Nothing is deleted until the next [`expire`].
pub async fn set_retention(pool: &PgPool, keep: Retention) -> Result<(), Error> {
    let days = [keep.windows_days, keep.recordings_days, keep.totals_days];
    if let Some(days) = days.iter().find(|days| !(1..=36_500).contains(*days)) {
        let problem = format!("cannot keep data for {days} days; expected 1 to 36500");
        return Err(Error::Invalid(problem));
    }
    let [windows, _, totals] = days;
    if totals < windows {
        return Err(Error::Invalid(format!(
            "totals ({totals} days) must be kept at least as long as windows ({windows})"
        )));
    }
    let sql =
        "UPDATE retention SET (windows_days, recordings_days, totals_days) = ($1[1], $1[2], $1[3])";
    let update = sqlx::query(sql).bind(days.map(i32::from));
    update.execute(pool).await?;
    Ok(())
}

/// Deletes what is past its retention now, and returns how many partitions went.
pub async fn expire(connection: &mut PgConnection) -> Result<u64, Error> {
    let mut dropped = 0;
    let expire = || sqlx::query_scalar::<_, i64>("SELECT expire()");
    while let more @ 1.. = expire().fetch_one(&mut *connection).await? {
        dropped += more as u64;
    }
    Ok(dropped)
}

/// Lets the role `name` read the views and tables, but not the key for pseudonyms. If there is no
/// such role it is made, and its password is returned.
pub async fn grant_reader(pool: &PgPool, name: &str) -> Result<Option<String>, Error> {
    if !(1..=63).contains(&name.len()) || name.contains('\0') {
        let problem = format!("a role's name has 1 to 63 bytes; {name:?} will not do");
        return Err(Error::Invalid(problem));
    }
    let mut transaction = pool.begin().await?;
    // Postgres draws a UUID's 122 random bits from the system's secure source.
    let sql = "SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = $1),
                   replace(gen_random_uuid()::text, '-', '')";
    let ask = sqlx::query_as(sql).bind(name);
    let (exists, password): (bool, String) = ask.fetch_one(&mut *transaction).await?;
    let script: String = sqlx::query_scalar(
        "SELECT concat_ws('; ',
            CASE WHEN NOT $2 THEN format(
                'CREATE ROLE %1$I LOGIN PASSWORD %2$L;
                 ALTER ROLE %1$I SET default_transaction_read_only = on', $1, $3) END,
            format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), $1),
            format('GRANT USAGE ON SCHEMA %s TO %I', relnamespace::regnamespace, $1),
            format('GRANT SELECT ON %s TO %I', string_agg(oid::regclass::text, ', '), $1))
         FROM pg_class
         WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'windows'::regclass)
            AND relowner = (SELECT relowner FROM pg_class WHERE oid = 'windows'::regclass)
            AND (relkind = 'v' OR relname = ANY ($4))
         GROUP BY relnamespace",
    )
    .bind(name)
    .bind(exists)
    .bind(&password)
    .bind(READABLE_TABLES)
    .fetch_one(&mut *transaction)
    .await?;
    transaction.execute(AssertSqlSafe(script)).await?;
    transaction.commit().await?;
    Ok((!exists).then_some(password))
}

pub(crate) async fn fold(connection: &mut PgConnection) -> Result<(), Error> {
    // Only a table's owner may vacuum it, and anyone else would be warned each time.
    let fold = "SET client_min_messages = error; SELECT fold_totals()";
    connection.execute(fold).await?;
    // The views read these whole, and autovacuum comes by only once a minute.
    let vacuum = "VACUUM (SKIP_LOCKED) pending_time_totals, pending_player_totals";
    connection.execute(vacuum).await?;
    Ok(())
}

/// Migrates as soon as the database is up, then folds and expires for ever.
pub(crate) async fn run(writer: &Writer) {
    let mut last_problem = String::new();
    loop {
        let Ok(mut connection) = writer.connect().await else {
            sleep(Duration::from_secs(2)).await;
            continue;
        };
        let error = loop {
            let began = Instant::now();
            if let Err(error) = take_turn(&mut connection).await {
                break error;
            }
            // A fold's work grows with the players in it, not with their rows, so under load
            // fewer folds are cheaper.
            sleep((3 * began.elapsed()).clamp(FOLD_EVERY, 6 * FOLD_EVERY)).await;
        };
        drop(connection);
        // Class 57 is a database that is shutting down, which the writer reports.
        let is_outage = error.has_code(&["57P"]) || matches!(error, Error::Sql(sqlx::Error::Io(_)));
        if !is_outage && last_problem != error.to_string() {
            last_problem = error.to_string();
            tracing::warn!("the database's upkeep failed, and will be retried: {error}");
        }
        sleep(FOLD_EVERY).await;
    }
}

async fn take_turn(connection: &mut PgConnection) -> Result<(), Error> {
    let claim_fold = "UPDATE retention SET folded_at = now()
        WHERE now() NOT BETWEEN folded_at AND folded_at + interval '9 seconds'
            AND pg_try_advisory_xact_lock(7553, 2)";
    if connection.execute(claim_fold).await?.rows_affected() == 0 {
        return Ok(());
    }
    fold(connection).await?;
    let claim_expiry = "UPDATE retention SET expired_at = now()
        WHERE now() NOT BETWEEN expired_at AND expired_at + interval '1 hour'";
    if connection.execute(claim_expiry).await?.rows_affected() > 0 {
        expire(connection).await?;
    }
    Ok(())
}
