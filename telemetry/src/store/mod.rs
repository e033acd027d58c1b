//! Writes batches of records to Postgres, each record once however often it is sent.
//!
//! A batch is one transaction of binary COPYs straight into the tables. Only when one meets a key
//! that is already there is the batch sent again, through temporary tables that skip such rows.

mod batch;
mod binary;
pub(crate) mod body;
mod keys;
mod tables;

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use slackline_fleet::{blocking, protocol::Receipt};
use slackline_rows::Record;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, postgres::PgConnectOptions};

use crate::{Error, Pseudonyms, database, schema};
use batch::{Batch, Row, SetAside};
pub(crate) use keys::UnknownKeys;
use tables::Table;

/// A batch takes a second or so. One that takes this long is on a connection that died silently.
const TIMEOUT: Duration = Duration::from_secs(120);

/// The keepalives end a transaction whose client vanished, which would block its own retry. The
/// shared lock keeps `forget_player` from running between our look at its list and our commit.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL tcp_keepalives_idle = 20; SET LOCAL tcp_keepalives_interval = 5;
    SET LOCAL tcp_keepalives_count = 4; SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT set_config('synchronous_commit', 'local', true)
    WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_advisory_xact_lock_shared(7553, 3)";

/// Keeps connections of its own, so that no query can starve it, and none is used after an error.
pub(crate) struct Store {
    options: PgConnectOptions,
    idle: Mutex<Vec<Link>>,
}

struct Link {
    connection: PgConnection,
    key: Pseudonyms,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Direct,
    SkippingDuplicates,
}

impl Store {
    pub(crate) fn new(options: PgConnectOptions) -> Self {
        Self {
            options,
            idle: Mutex::default(),
        }
    }

    /// A store for another runtime: a connection works only while the one that made it runs.
    pub(crate) fn twin(&self) -> Self {
        Self::new(self.options.clone())
    }

    /// Stores JSON records, one a line.
    pub(crate) async fn lines(
        &self,
        lines: Vec<u8>,
        unknown: UnknownKeys,
    ) -> Result<Receipt, Error> {
        self.store(move |key| Batch::of_lines(&lines, unknown, key))
            .await
    }

    pub(crate) async fn records(&self, records: Vec<Record>) -> Result<Receipt, Error> {
        self.store(move |key| Batch::of_records(records, key)).await
    }

    /// A new connection to a migrated database.
    pub(crate) async fn connect(&self) -> Result<PgConnection, Error> {
        let mut connection = database::connect(&self.options).await?;
        schema::migrate(&mut connection).await?;
        Ok(connection)
    }

    pub(crate) async fn close(&self) {
        while let Some(link) = self.take_idle() {
            let _ = link.connection.close().await;
        }
    }

    fn take_idle(&self) -> Option<Link> {
        self.idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop()
    }

    fn put_back(&self, link: Link) {
        self.idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(link);
    }

    async fn link(&self) -> Result<Link, Error> {
        while let Some(mut link) = self.take_idle() {
            let ping = tokio::time::timeout(Duration::from_secs(5), link.connection.ping());
            if matches!(ping.await, Ok(Ok(()))) {
                return Ok(link);
            }
        }
        let mut connection = self.connect().await?;
        let key = Pseudonyms::load(&mut connection).await?;
        Ok(Link { connection, key })
    }

    async fn store(
        &self,
        prepare: impl FnOnce(&Pseudonyms) -> Batch + Send + 'static,
    ) -> Result<Receipt, Error> {
        let link = within_timeout(self.link()).await?;
        let key = link.key.clone();
        self.put_back(link);
        let batch = blocking(move || prepare(&key)).await;

        let mut receipt = Receipt::default();
        let mut set_aside = Vec::new();
        let mut parts = vec![(&batch.rows[..], Way::Direct)];
        while let Some((rows, way)) = parts.pop() {
            let error = match within_timeout(self.write(&batch, rows, way)).await {
                Ok(part) => {
                    receipt.add(part, 0);
                    continue;
                }
                Err(error) => error,
            };
            // Bad data, a broken constraint, a value too large, or too many partitions to lock.
            let code = error.code().unwrap_or_default();
            let rows_at_fault = ["22", "23", "54"]
                .iter()
                .any(|class| code.starts_with(class));
            if !(rows_at_fault || code == "53200" && rows.len() > 1) {
                return Err(error);
            }
            match rows {
                _ if way == Way::Direct => parts.push((rows, Way::SkippingDuplicates)),
                [] => return Err(error),
                [row] => set_aside.push(batch.refuse(row, error.to_string())),
                _ => {
                    let (first, second) = rows.split_at(rows.len() / 2);
                    parts.extend([(second, way), (first, way)]);
                }
            }
        }

        let set_aside: Vec<_> = batch.set_aside.iter().chain(&set_aside).collect();
        if !set_aside.is_empty() {
            within_timeout(self.set_aside(&set_aside)).await?;
        }
        for record in set_aside {
            receipt.refuse(record.line, record.is_window, &record.reason);
        }
        Ok(receipt)
    }

    async fn write(&self, batch: &Batch, rows: &[Row], way: Way) -> Result<Receipt, Error> {
        let mut link = self.link().await?;
        let connection = &mut link.connection;
        // Each in a transaction of its own, so that its lock is not held during the COPY.
        for (table, day) in batch::partitions(rows) {
            let ensure = sqlx::query("SELECT ensure_partitions($1, $2, $2)");
            ensure
                .bind(table.name())
                .bind(day)
                .execute(&mut *connection)
                .await?;
        }

        connection.execute(BEGIN).await?;
        let mut receipt = Receipt::default();
        let forgotten = batch::forgotten(connection, rows).await?;
        let is_forgotten = |row: &Row| {
            let since = row.player.as_ref().and_then(|player| forgotten.get(player));
            since.is_some_and(|&since| row.time_us <= since)
        };
        let (refused, kept): (Vec<_>, Vec<_>) = rows.iter().partition(|row| is_forgotten(row));
        for row in refused {
            receipt.refuse(
                row.line,
                row.table == Table::Windows,
                "the player's data was deleted",
            );
        }
        for table in Table::ALL {
            let tuples = kept.iter().filter(|row| row.table == table);
            let tuples: Vec<_> = tuples.map(|row| batch.tuple(row)).collect();
            if !tuples.is_empty() {
                let stored = copy(connection, table, &tuples, way).await?;
                receipt.stored += stored;
                receipt.duplicates += (tuples.len() as u64).saturating_sub(stored);
            }
        }
        connection.execute("COMMIT").await?;
        self.put_back(link);
        Ok(receipt)
    }

    async fn set_aside(&self, records: &[&SetAside]) -> Result<(), Error> {
        let mut link = self.link().await?;
        // Escaped, since a database that is not in UTF-8 may be the very reason.
        let ascii = |text: &str| -> String {
            let plain = |unit: u16| {
                u8::try_from(unit)
                    .ok()
                    .filter(|byte| (1..128).contains(byte))
            };
            let escape = |unit| {
                plain(unit).map_or_else(|| format!("\\u{unit:04x}"), |byte| char::from(byte).into())
            };
            text.encode_utf16().map(escape).collect()
        };
        let each = || records.iter();
        sqlx::query(
            "INSERT INTO set_aside (digest, player, reason, record)
             SELECT * FROM unnest($1, $2, $3, $4) AS given(digest, player, reason, record)
             WHERE NOT EXISTS (SELECT FROM forgotten_players f WHERE f.player = given.player)
             ORDER BY digest ON CONFLICT DO NOTHING",
        )
        .bind(each().map(|it| it.digest).collect::<Vec<_>>())
        .bind(each().map(|it| it.player.as_deref()).collect::<Vec<_>>())
        .bind(each().map(|it| ascii(&it.reason)).collect::<Vec<_>>())
        .bind(
            each()
                .map(|it| it.record.as_deref().map(ascii))
                .collect::<Vec<_>>(),
        )
        .execute(&mut link.connection)
        .await?;
        self.put_back(link);
        Ok(())
    }
}

/// Returns how many rows were new.
async fn copy(
    connection: &mut PgConnection,
    table: Table,
    tuples: &[&[u8]],
    way: Way,
) -> Result<u64, Error> {
    let (name, columns) = (table.name(), table.columns());
    let mut target = name.to_owned();
    if way == Way::SkippingDuplicates {
        target = format!("staged_{name}");
        let create = format!(
            "CREATE TEMPORARY TABLE {target} ON COMMIT DROP AS SELECT {columns} FROM {name} WITH NO DATA"
        );
        connection.execute(AssertSqlSafe(create)).await?;
    }
    let statement = format!("COPY {target} ({columns}) FROM STDIN (FORMAT binary)");
    let mut copy = connection.copy_in_raw(&statement).await?;
    copy.send(binary::HEADER).await?;
    for chunk in tuples.chunks(256) {
        copy.send(chunk.concat()).await?;
    }
    copy.send(binary::TRAILER).await?;
    let copied = copy.finish().await?;
    if way == Way::Direct {
        return Ok(copied);
    }
    let insert =
        format!("INSERT INTO {name} ({columns}) SELECT * FROM {target} ON CONFLICT DO NOTHING");
    Ok(connection
        .execute(AssertSqlSafe(insert))
        .await?
        .rows_affected())
}

async fn within_timeout<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let timed = tokio::time::timeout(TIMEOUT, work).await;
    timed.unwrap_or(Err(sqlx::Error::PoolTimedOut.into()))
}
