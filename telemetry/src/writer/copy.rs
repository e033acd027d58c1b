//! The statements that store rows, and those that were set aside.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, NaiveTime, Utc};
use slackline_fleet::protocol::Receipt;
use sqlx::{AssertSqlSafe, Executor, PgConnection};

use super::{
    batch::SetAside,
    row::{EXPOSURES, OUTCOMES, Row, WINDOWS},
};
use crate::Error;

/// The keepalives end a transaction whose client vanished, which would block its own retry. The
/// shared lock keeps `forget_player` from running between our look at its list and our commit.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL tcp_keepalives_idle = 20; SET LOCAL tcp_keepalives_interval = 5;
    SET LOCAL tcp_keepalives_count = 4; SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT set_config('synchronous_commit', 'local', true)
    WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_advisory_xact_lock_shared(7553, 3)";

/// The signature of the binary format, no flags, and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = &[0xff, 0xff];

/// What becomes of a row that is stored already. Failing is the faster way when there is none.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Duplicates {
    Fail,
    Skip,
}

/// Stores `rows` in one transaction, but for those of forgotten players.
pub(super) async fn write(
    connection: &mut PgConnection,
    tables: &BTreeMap<&str, Vec<&str>>,
    rows: &[Row],
    duplicates: Duplicates,
) -> Result<Receipt, Error> {
    let partitioned = rows
        .iter()
        .filter(|row| ![EXPOSURES, OUTCOMES].contains(&row.table));
    let days = BTreeSet::from_iter(partitioned.map(|row| (row.table, row.time.date_naive())));
    // Each in a transaction of its own, so that its lock is not held during the COPY.
    for (table, day) in days {
        let ensure = sqlx::query("SELECT ensure_partitions($1, $2, $2)").bind(table);
        let start = day.and_time(NaiveTime::MIN).and_utc();
        connection.execute(ensure.bind(start)).await?;
    }

    connection.execute(BEGIN).await?;
    // When each player was forgotten, if that was after the oldest row.
    let sql = "SELECT player, forgotten_at FROM forgotten_players WHERE forgotten_at >= $1";
    let forgotten = sqlx::query_as(sql).bind(rows.iter().map(|row| row.time).min());
    let forgotten: HashMap<Option<String>, DateTime<Utc>> =
        HashMap::from_iter(forgotten.fetch_all(&mut *connection).await?);
    let is_forgotten = |row: &&Row| forgotten.get(&row.player).is_some_and(|&at| row.time <= at);
    let (refused, kept): (Vec<_>, Vec<_>) = rows.iter().partition(is_forgotten);

    let mut receipt = Receipt::default();
    for row in refused {
        let reason = "the player's data was deleted";
        receipt.refuse(row.line, row.table == WINDOWS, reason);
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
    if duplicates == Duplicates::Fail {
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
    // Escaped, since a database that is not in UTF-8 may be the very reason.
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ 1..128) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let ascii = |text: &String| String::from_iter(text.encode_utf16().map(escape));
    let records = all.iter().map(|it| it.record.as_ref().map(ascii));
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
