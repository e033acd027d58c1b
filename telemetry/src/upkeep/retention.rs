//! Deletes what is past its retention, in short statements, and lets an archive have it first.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, types::Json};

use crate::{Error, connection::within, jobs::Job};

pub(super) const JOB: Job = Job {
    name: "retention",
    poll: Duration::from_secs(15),
    limit: Duration::from_secs(3_600),
    patience: Duration::from_secs(3_600),
};
const ARCHIVE_JOB: Job = Job {
    name: "archive",
    limit: Duration::from_secs(6 * 3_600),
    patience: Duration::from_secs(6 * 3_600),
    ..JOB
};
/// The pause between two turns.
const REST: Duration = Duration::from_secs(600);
/// How far retention's own time may advance in one turn. It is more than [`REST`], so that it catches
/// up after a pause, and small, so that a clock that leaps ahead deletes next to nothing early.
const STEP: TimeDelta = TimeDelta::minutes(30);
/// Every statement here is short. One that takes this long is on a connection that died silently.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);
/// The pages of a table, of 8 kB, that one statement looks at.
const PIECE_PAGES: i64 = 256;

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

/// What lies before each of these times is deleted.
struct Cuts {
    windows: DateTime<Utc>,
    recordings: DateTime<Utc>,
    totals: DateTime<Utc>,
}

/// The tables with no partitions, and which of their rows go: `$1` is the cut for windows, and `$2`
/// that for totals.
#[rustfmt::skip]
const SWEEPS: &[(&str, &str)] = &[
    ("folded_time_totals", "bucket < CASE grain WHEN 'minute' THEN $1 ELSE $2 END"),
    ("folded_player_totals", "last_time < $2"),
    ("shadow_totals", "bucket < $2"),
    ("exposures", "time < $2"),
    ("exposed_players", "last_time < $2"),
    ("outcomes", "coalesce(time, stored_at) < $2"),
    ("forgotten_players", "forgotten_at < $2"),
    ("set_aside", "stored_at < $1"),
];

/// The retention in force.
pub async fn retention(pool: &PgPool) -> Result<Retention, Error> {
    let read = sqlx::query_scalar("SELECT to_json(retention) FROM retention");
    let Json(retention) = read.fetch_one(pool).await?;
    Ok(retention)
}

/// Changes the retention for every server. Nothing is deleted until the next turn, or [`expire`].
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
    let sql = "UPDATE retention SET (windows_days, recordings_days, totals_days, expired_at)
               = ($1[1], $1[2], $1[3], '-infinity')";
    let update = sqlx::query(sql).bind(days.map(i32::from));
    update.execute(pool).await?;
    Ok(())
}

/// Deletes what is past its retention now, and returns how many partitions went. It goes by the
/// earlier of the database's clock and this machine's.
///
/// # Errors
///
/// [`Error::Blocked`] if a long reader holds a table. All else has then been deleted.
pub async fn expire(connection: &mut PgConnection) -> Result<u64, Error> {
    sqlx::raw_sql("SELECT fold_totals()")
        .execute(&mut *connection)
        .await?;
    advance(connection, None).await?;
    delete(connection, true).await
}

/// One turn of the background job.
pub(super) async fn take_turn(pool: PgPool) -> Result<Duration, Error> {
    let connection = &mut *pool.acquire().await?;
    let is_new_day = within(STATEMENT_TIMEOUT, advance(connection, Some(STEP))).await?;
    // Servers that have been gone for an hour.
    let gone = "DELETE FROM stored_followers
                WHERE seen_at NOT BETWEEN now() - interval '1 hour' AND now() + interval '1 hour'";
    short(sqlx::query(gone).execute(&mut *connection)).await?;
    delete(connection, is_new_day).await?;
    Ok(REST)
}

/// Moves retention's own time toward the earlier of the two clocks, by at most `step`. Returns
/// whether the tables have yet to be swept on that day.
async fn advance(connection: &mut PgConnection, step: Option<TimeDelta>) -> Result<bool, Error> {
    let here = DateTime::<Utc>::from(SystemTime::now());
    let advance = sqlx::query_as(
        "UPDATE retention SET trusted_time = least(now(), $1, trusted_time + $2)
         RETURNING now(), trusted_time, expired_at NOT BETWEEN date_trunc('day', trusted_time, 'UTC') AND trusted_time",
    );
    let (there, trusted, is_new_day): (DateTime<Utc>, DateTime<Utc>, bool) =
        advance.bind(here).bind(step).fetch_one(connection).await?;
    if there - trusted > TimeDelta::days(1) {
        let [there, trusted] = [there, trusted].map(|time| time.format("%F %R").to_string());
        tracing::warn!(
            "retention doubts the database's clock, which says {there} UTC, and goes by {trusted}. If \
             the clock is right, `slackline database retention --apply` catches up at once"
        );
    }
    Ok(is_new_day)
}

/// The cuts in force. A running experiment holds back the one for totals: its verdict needs its
/// totals, exposures and outcomes, and the totals of the weeks before it, to reduce variance.
async fn cuts(connection: &mut PgConnection) -> Result<Cuts, Error> {
    let cuts = sqlx::query_as(
        "WITH running AS (SELECT experiment FROM stored_phases WHERE ended_at IS NULL AND NOT simulation)
         SELECT least(today - windows_days * day, archived), today - recordings_days * day,
                least(today - totals_days * day, archived, began - 35 * day)
         FROM retention, LATERAL (SELECT
             date_trunc('day', trusted_time, 'UTC') AS today, interval '24 hours' AS day,
             CASE WHEN archived_before < 'epoch' THEN 'epoch' ELSE archived_before END AS archived,
             least((SELECT min(started_at) FROM stored_phases WHERE experiment IN (TABLE running)),
                   (SELECT min(bucket) FROM time_totals WHERE grain = 'day' AND experiment IN (TABLE running))) AS began
         ) given",
    );
    let (windows, recordings, totals) = short(cuts.fetch_one(connection)).await?;
    Ok(Cuts {
        windows,
        recordings,
        totals,
    })
}

/// Drops old partitions and returns how many; with `needs_sweep`, also deletes the old rows of
/// [`SWEEPS`]. Each step commits by itself, so one that fails undoes none before it.
async fn delete(connection: &mut PgConnection, needs_sweep: bool) -> Result<u64, Error> {
    let cuts = cuts(connection).await?;
    let (mut dropped, mut blocked) = (0, Vec::new());
    for (table, cut) in [
        ("windows", cuts.windows),
        ("shadow_scores", cuts.windows),
        ("server_health", cuts.windows),
        ("recordings", cuts.recordings),
    ] {
        let days = sqlx::query_scalar(
            r"SELECT day FROM pg_inherits JOIN pg_class ON oid = inhrelid,
                  to_date(substring(relname FROM '_(\d{8})$'), 'YYYYMMDD') day
              WHERE inhparent = $1::regclass AND day < $2 ORDER BY day",
        );
        let days = days.bind(table).bind(cut.date_naive());
        let days: Vec<NaiveDate> = short(days.fetch_all(&mut *connection)).await?;
        // Only these two are summed into totals, which a row that came again would be added to again.
        if let (Some(last), "windows" | "shadow_scores") = (days.last(), table) {
            within(STATEMENT_TIMEOUT, close_before(connection, end_of(*last))).await?;
        }
        for day in days {
            let drop = sqlx::query("SELECT drop_partition($1, $2)")
                .bind(table)
                .bind(day);
            match short(drop.execute(&mut *connection)).await {
                // The lock did not come, or the role's statement_timeout was up first.
                Err(error) if error.has_code(&["55P03", "57014", "40P01"]) => {
                    blocked.push(table);
                    break;
                }
                outcome => dropped += outcome.map(|_| 1)?,
            }
        }
    }
    if needs_sweep {
        for &(table, condition) in SWEEPS {
            sweep(connection, table, condition, &cuts).await?;
        }
        let done = sqlx::query("UPDATE retention SET expired_at = trusted_time");
        short(done.execute(connection)).await?;
    }
    match blocked.is_empty() {
        true => Ok(dropped),
        false => Err(Error::Blocked(blocked.join(" and "))),
    }
}

/// Goes through the table by position, so that no statement's work grows with it.
async fn sweep(
    connection: &mut PgConnection,
    table: &str,
    condition: &str,
    cuts: &Cuts,
) -> Result<(), Error> {
    let pages = sqlx::query_scalar(
        "SELECT greatest(pg_relation_size($1::regclass), max(pg_relation_size(relid)))
             / current_setting('block_size')::bigint
         FROM pg_partition_tree($1::regclass)",
    );
    let pages: i64 = short(pages.bind(table).fetch_one(&mut *connection)).await?;
    let sql =
        format!("DELETE FROM {table} WHERE ctid >= $3::tid AND ctid < $4::tid AND {condition}");
    for first in (0..pages).step_by(PIECE_PAGES as usize) {
        let piece = sqlx::query(AssertSqlSafe(sql.as_str()))
            .bind(cuts.windows)
            .bind(cuts.totals);
        let [from, to] = [first, first + PIECE_PAGES].map(|page| format!("({page},0)"));
        short(piece.bind(from).bind(to).execute(&mut *connection)).await?;
    }
    Ok(())
}

/// From now on, writers refuse rows from before `time`. Waits for those that are at work.
async fn close_before(connection: &mut PgConnection, time: DateTime<Utc>) -> Result<(), Error> {
    let mut transaction = connection.begin().await?;
    for sql in [
        "SELECT pg_advisory_xact_lock(7553, 3) FROM retention WHERE closed_before < $1",
        "UPDATE retention SET closed_before = $1 WHERE closed_before < $1",
    ] {
        sqlx::query(sql)
            .bind(time)
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}

/// Has `write` archive each UTC day that is past the retention of windows, oldest first, and returns
/// how many there were. A day takes no more rows by then. `write` may be given a day again.
///
/// From the first call on, no process deletes a day that was not archived, until [`stop_archiving`].
///
/// # Errors
///
/// If `write` or the database fails. The days before that one are archived.
pub async fn archive<F>(pool: &PgPool, write: impl Fn(PgPool, NaiveDate) -> F) -> Result<u64, Error>
where
    F: Future<Output = Result<(), String>>,
{
    // An operator asked for this, so like `expire` it trusts the earlier of the two clocks.
    let cut = sqlx::query_scalar(
        "UPDATE retention SET archived_before = coalesce(archived_before, '-infinity')
         RETURNING date_trunc('day', least(now(), $1), 'UTC') - windows_days * interval '24 hours'",
    );
    let cut: DateTime<Utc> = cut
        .bind(DateTime::<Utc>::from(SystemTime::now()))
        .fetch_one(pool)
        .await?;
    archive_before(pool, cut, write).await
}

/// Takes turns with the fleet's other processes to [`archive`], and never returns.
pub async fn keep_archiving<F>(pool: &PgPool, write: impl Fn(PgPool, NaiveDate) -> F)
where
    F: Future<Output = Result<(), String>>,
{
    let write = &write;
    let turn = |pool: PgPool| async move {
        let cut = sqlx::query_scalar(
            "UPDATE retention SET archived_before = coalesce(archived_before, '-infinity')
             RETURNING date_trunc('day', trusted_time, 'UTC') - windows_days * interval '24 hours'",
        );
        archive_before(&pool, short(cut.fetch_one(&pool)).await?, write).await?;
        Ok(REST)
    };
    ARCHIVE_JOB.run(pool, turn).await;
}

async fn archive_before<F>(
    pool: &PgPool,
    cut: DateTime<Utc>,
    write: impl Fn(PgPool, NaiveDate) -> F,
) -> Result<u64, Error>
where
    F: Future<Output = Result<(), String>>,
{
    within(
        STATEMENT_TIMEOUT,
        close_before(&mut *pool.acquire().await?, cut),
    )
    .await?;
    let mut days = 0;
    loop {
        let next = sqlx::query_scalar(
            "SELECT least((SELECT min(time) FROM windows WHERE time >= archived_before),
                          (SELECT min(time) FROM exposures WHERE time >= archived_before),
                          (SELECT min(coalesce(time, stored_at)) FROM outcomes
                           WHERE coalesce(time, stored_at) >= archived_before))
             FROM retention",
        );
        let next: Option<DateTime<Utc>> = short(next.fetch_one(pool)).await?;
        let day = next
            .filter(|time| *time < cut)
            .map(|time| time.date_naive());
        if let Some(day) = day {
            let written = write(pool.clone(), day).await;
            written.map_err(|cause| Error::Archive(day, cause))?;
            days += 1;
        }
        let done =
            sqlx::query("UPDATE retention SET archived_before = $1 WHERE archived_before < $1");
        short(done.bind(day.map_or(cut, end_of)).execute(pool)).await?;
        if day.is_none() {
            return Ok(days);
        }
    }
}

/// From now on no process deletes a day that was not archived. [`archive`] does this too.
pub async fn start_archiving(pool: &PgPool) -> Result<(), Error> {
    let sql = "UPDATE retention SET archived_before = '-infinity' WHERE archived_before IS NULL";
    short(sqlx::query(sql).execute(pool)).await.map(drop)
}

/// Lets retention delete days that were not archived.
pub async fn stop_archiving(pool: &PgPool) -> Result<(), Error> {
    let sql =
        "UPDATE retention SET archived_before = NULL; DELETE FROM jobs WHERE name = 'archive'";
    sqlx::raw_sql(sql).execute(pool).await?;
    Ok(())
}

fn end_of(day: NaiveDate) -> DateTime<Utc> {
    day.and_time(NaiveTime::MIN).and_utc() + TimeDelta::days(1)
}

/// Runs one statement under [`STATEMENT_TIMEOUT`].
async fn short<T>(statement: impl Future<Output = sqlx::Result<T>>) -> Result<T, Error> {
    within(STATEMENT_TIMEOUT, async { Ok(statement.await?) }).await
}
