//! The statements that store rows, and those that were set aside.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use slackline_fleet::protocol::Receipt;
use sqlx::{AssertSqlSafe, Executor, PgConnection};

use super::{
    batch::SetAside,
    row::{Partition, Row, WINDOWS},
};
use crate::Error;

/// The keepalives end a transaction whose client vanished, which would block its own retry. The
/// shared lock keeps a player from being forgotten, or a day closed, between our look and our commit.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL tcp_keepalives_idle = 20; SET LOCAL tcp_keepalives_interval = 5;
    SET LOCAL tcp_keepalives_count = 4; SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT set_config('synchronous_commit', 'local', true)
    WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_advisory_xact_lock_shared(7553, 3)";

/// The signature of the binary format, no flags, and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = &[0xff, 0xff];

/// `unknown_fields` takes no new field once it has this many.
const MAX_UNKNOWN_FIELDS: i64 = 900;

/// What becomes of a row that is stored already. Failing is the faster way when there is none.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Duplicates {
    /// Fail, and also store nothing if a row is refused.
    AllOrNothing,
    /// Postgres refuses the whole transaction.
    Fail,
    /// Rows go through a temporary table, and those that are stored already are left out.
    Skip,
}

/// Stores `rows` in one transaction, but for those of forgotten players and of closed days.
pub(super) async fn write(
    connection: &mut PgConnection,
    tables: &BTreeMap<&str, Vec<&str>>,
    rows: &[Row],
    duplicates: Duplicates,
) -> Result<Receipt, Error> {
    let days = BTreeSet::from_iter(rows.iter().filter_map(Row::partition));
    // Each in a transaction of its own, so that its lock is not held during the COPY.
    for (table, day) in &days - &closed(connection, &days).await? {
        let ensure = sqlx::query("SELECT ensure_partitions($1, $2, $2)").bind(table);
        connection.execute(ensure.bind(day)).await?;
    }

    connection.execute(BEGIN).await?;
    // When each player was forgotten, if that was after the oldest row.
    let sql = "SELECT player, forgotten_at FROM forgotten_players WHERE forgotten_at >= $1";
    let forgotten = sqlx::query_as(sql).bind(rows.iter().map(|row| row.time).min());
    let forgotten: HashMap<Option<String>, DateTime<Utc>> =
        HashMap::from_iter(forgotten.fetch_all(&mut *connection).await?);
    let closed = closed(connection, &days).await?;

    let (mut receipt, mut kept) = (Receipt::default(), Vec::with_capacity(rows.len()));
    for row in rows {
        let reason = if forgotten.get(&row.player).is_some_and(|&at| row.time <= at) {
            "the player's data was deleted"
        } else if row.partition().is_some_and(|it| closed.contains(&it)) {
            "its day is past retention, so a repeat could not be told from a new row"
        } else {
            kept.push(row);
            continue;
        };
        receipt.refuse(row.line, row.table == WINDOWS, reason);
    }
    if duplicates == Duplicates::AllOrNothing && receipt.refused > 0 {
        kept.clear();
    }
    for (&table, columns) in tables {
        let own = kept.iter().filter(|row| row.table == table);
        let tuples: Vec<_> = own.map(|row| &row.tuple[..]).collect();
        if !tuples.is_empty() {
            let stored = copy(connection, table, &columns.join(", "), &tuples, duplicates).await?;
            receipt.stored += stored;
            receipt.duplicates += (tuples.len() as u64).saturating_sub(stored);
        }
    }
    connection.execute("COMMIT").await?;
    Ok(receipt)
}

/// Those of `partitions` that take no more rows: they are being archived, or their day was dropped
/// and is in the totals. An old day that was never seen, as in a forgotten spool, is not closed.
async fn closed(
    connection: &mut PgConnection,
    partitions: &BTreeSet<Partition>,
) -> Result<BTreeSet<Partition>, Error> {
    // Retention always keeps yesterday, so a later `closed_before` was set under a wrong clock.
    let sql = "SELECT greatest(least(closed_before, yesterday), 'epoch')
               FROM retention, date_trunc('day', now() - interval '24 hours', 'UTC') yesterday";
    let closed_before: DateTime<Utc> = sqlx::query_scalar(sql).fetch_one(&mut *connection).await?;
    let mut closed = BTreeSet::new();
    for &(table, day) in partitions.iter().filter(|it| it.1 < closed_before) {
        let is_closed = sqlx::query_scalar::<_, bool>(
            "SELECT archived_before IS NOT NULL
                 OR to_regclass($1 || to_char($2 AT TIME ZONE 'UTC', '_YYYYMMDD')) IS NULL
                     AND EXISTS (SELECT FROM fleet_by_day WHERE bucket = $2)
             FROM retention",
        );
        if is_closed
            .bind(table)
            .bind(day)
            .fetch_one(&mut *connection)
            .await?
        {
            closed.insert((table, day));
        }
    }
    Ok(closed)
}

/// Returns how many rows were new.
async fn copy(
    connection: &mut PgConnection,
    table: &str,
    columns: &str,
    tuples: &[&[u8]],
    duplicates: Duplicates,
) -> Result<u64, Error> {
    let mut target = table.to_owned();
    if duplicates == Duplicates::Skip {
        target = format!("staged_{table}");
        let create = format!(
            "CREATE TEMPORARY TABLE {target} ON COMMIT DROP AS SELECT {columns} FROM {table} WITH NO DATA"
        );
        connection.execute(AssertSqlSafe(create)).await?;
    }
    let statement = format!("COPY {target} ({columns}) FROM STDIN (FORMAT binary)");
    let mut copy = connection.copy_in_raw(&statement).await?;
    copy.send(HEADER).await?;
    for chunk in tuples.chunks(256) {
        copy.send(chunk.concat()).await?;
    }
    copy.send(TRAILER).await?;
    let copied = copy.finish().await?;
    if duplicates != Duplicates::Skip {
        return Ok(copied);
    }
    let sql = format!("INSERT INTO {table} ({columns}) TABLE {target} ON CONFLICT DO NOTHING");
    let inserted = connection.execute(AssertSqlSafe(sql)).await?;
    Ok(inserted.rows_affected())
}

pub(super) async fn set_aside(
    connection: &mut PgConnection,
    all: &[SetAside],
) -> Result<(), Error> {
    let records = all.iter().map(|it| it.record.as_deref().map(ascii));
    let insert = sqlx::query(
        "INSERT INTO set_aside (digest, player, reason, record)
         SELECT * FROM unnest($1, $2, $3, $4) AS given(digest, player, reason, record)
         WHERE NOT EXISTS (SELECT FROM forgotten_players f WHERE f.player = given.player)
         ORDER BY digest ON CONFLICT DO NOTHING",
    )
    .bind(Vec::from_iter(all.iter().map(|it| it.digest)))
    .bind(Vec::from_iter(all.iter().map(|it| it.player.as_deref())))
    .bind(Vec::from_iter(all.iter().map(|it| ascii(&it.reason))))
    .bind(Vec::from_iter(records));
    connection.execute(insert).await?;
    Ok(())
}

/// Adds to the counts in `unknown_fields`, and logs the fields that are new there.
pub(super) async fn count_unknown(
    connection: &mut PgConnection,
    counts: &BTreeMap<String, i64>,
) -> Result<(), Error> {
    if counts.is_empty() {
        return Ok(());
    }
    let upsert = sqlx::query_as(
        "INSERT INTO unknown_fields AS t (field, records)
         SELECT * FROM unnest($1, $2) AS given(field, records)
         WHERE (SELECT count(*) FROM unknown_fields) < $3 OR field IN (SELECT field FROM unknown_fields)
         ORDER BY field
         ON CONFLICT (field) DO UPDATE SET records = t.records + excluded.records, last_seen = now()
         RETURNING field, first_seen = last_seen",
    )
    .bind(Vec::from_iter(counts.keys().map(|name| ascii(name))))
    .bind(Vec::from_iter(counts.values().copied()))
    .bind(MAX_UNKNOWN_FIELDS);
    let fields: Vec<(String, bool)> = upsert.fetch_all(connection).await?;
    for (field, _) in fields.iter().filter(|(_, is_new)| *is_new) {
        tracing::warn!("a newer server sends {field:?}, which is dropped; upgrade this Slackline");
    }
    Ok(())
}

/// Escapes as JSON does, since the database may not be in UTF-8.
fn ascii(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ 1..128) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(escape).collect()
}
