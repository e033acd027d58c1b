//! Writes batches of records to Postgres, each record once however often it is sent.
//!
//! A batch is one transaction of binary COPYs straight into the tables. Only when one meets a key
//! that is already there is the batch sent again, through temporary tables that skip such rows.

mod batch;
pub(crate) mod body;
mod copy;
mod fold;
mod group;
mod keys;
pub(crate) mod outcome;
mod reload;
mod row;
mod times;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use slackline_fleet::{blocking, protocol::Receipt};
use sqlx::{Connection, PgConnection, PgPool, postgres::PgConnectOptions};

use crate::{
    Error, Pseudonyms,
    connection::{connect, within},
    schema,
};
pub(crate) use batch::Input;
use batch::{Batch, SetAside};
use copy::Duplicates;
pub(crate) use fold::fold;
use group::Group;
pub(crate) use group::MAX_SMALL_BYTES;
pub(crate) use keys::UnknownKeys;

/// A batch takes a second or so. One that takes this long is on a connection that died silently.
const TIMEOUT: Duration = Duration::from_secs(120);
/// A batch with this many rows comes from a spool that has a backlog.
const BACKLOG_ROWS: usize = 2_000;
/// How long after such a batch the next is expected.
const BACKLOG_GAP: Duration = Duration::from_secs(3);

/// Keeps connections of its own, so that no query can starve it, and none is used after an error.
pub(crate) struct Writer {
    options: Arc<PgConnectOptions>,
    idle: Mutex<Vec<(PgConnection, Pseudonyms)>>,
    group: Group,
    last_backlog: Mutex<Option<Instant>>,
}

impl Writer {
    pub fn new(options: Arc<PgConnectOptions>) -> Arc<Self> {
        let (idle, group, last_backlog) = Default::default();
        Arc::new(Self {
            options,
            idle,
            group,
            last_backlog,
        })
    }

    /// Whether a sender is catching up.
    pub fn has_backlog(&self) -> bool {
        let last = self.last_backlog.lock();
        last.is_some_and(|time| time.elapsed() < BACKLOG_GAP)
    }

    /// A new connection to a migrated database.
    pub async fn connect(&self) -> Result<PgConnection, Error> {
        let mut connection = connect(&self.options).await?;
        schema::prepare(&mut connection, schema::Migrate::Always).await?;
        Ok(connection)
    }

    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        for (connection, _) in idle {
            let _ = connection.close().await;
        }
    }

    /// An idle connection that still answers, or else a new one; and its database's key.
    async fn acquire(&self) -> Result<(PgConnection, Pseudonyms), Error> {
        let take_idle = || self.idle.lock().pop();
        while let Some((mut connection, key)) = take_idle() {
            let ping = tokio::time::timeout(Duration::from_secs(5), connection.ping());
            if matches!(ping.await, Ok(Ok(()))) {
                return Ok((connection, key));
            }
        }
        let mut connection = self.connect().await?;
        let key = Pseudonyms::load(&mut connection).await?;
        Ok((connection, key))
    }

    /// Stores what can be stored. Rows that Postgres refuses are found by halving, and set aside.
    pub async fn store(&self, input: Input) -> Result<Receipt, Error> {
        Ok(self.store_or_set_aside(input).await?.0)
    }

    /// Stores a spool's `lines`, at most [`MAX_SMALL_BYTES`], in one transaction with other callers'.
    /// After `None`, [`store`](Self::store) them.
    pub async fn store_with_others(&self, lines: &[u8]) -> Option<Receipt> {
        self.group
            .store(lines, |all| self.store_if_all_new(all))
            .await
    }

    /// Gives the database's id if every record was stored.
    async fn store_if_all_new(&self, lines: Vec<u8>) -> Option<String> {
        let (mut connection, key) = within(TIMEOUT, self.acquire()).await.ok()?;
        let (input, own_key) = (Input::Lines(lines, UnknownKeys::Ignore), key.clone());
        let batch = blocking(move || Batch::new(input, &own_key)).await;
        let write = async {
            if !batch.set_aside.is_empty() {
                return Ok(false);
            }
            let mode = Duplicates::AllOrNothing;
            let receipt = copy::write(&mut connection, &batch.tables, &batch.rows, mode).await?;
            if receipt.refused == 0 {
                copy::count_unknown(&mut connection, &batch.unknown).await?;
            }
            Ok(receipt.refused == 0)
        };
        let is_stored = within(TIMEOUT, write).await.ok()?;
        let database = is_stored.then(|| key.database_id());
        self.idle.lock().push((connection, key));
        database
    }

    /// Stores the records that were set aside for their time and are now admitted. Returns how
    /// many have left `set_aside`.
    pub async fn reload(&self, pool: &PgPool) -> Result<u64, Error> {
        let store = |records| async {
            let (_, set_aside) = self.store_or_set_aside(Input::SetAside(records)).await?;
            Ok(set_aside)
        };
        reload::reload(pool, store).await
    }

    /// Also gives the lines that were set aside.
    async fn store_or_set_aside(&self, input: Input) -> Result<(Receipt, Vec<usize>), Error> {
        let (mut connection, key) = within(TIMEOUT, self.acquire()).await?;
        let own_key = key.clone();
        let mut batch = blocking(move || Batch::new(input, &own_key)).await;
        if batch.rows.len() >= BACKLOG_ROWS {
            *self.last_backlog.lock() = Some(Instant::now());
        }

        let mut receipt = Receipt::default();
        let mut parts = vec![(&batch.rows[..], Duplicates::Fail)];
        while let Some((rows, duplicates)) = parts.pop() {
            let write = copy::write(&mut connection, &batch.tables, rows, duplicates);
            let written = within(TIMEOUT, write).await;
            let Err(error) = written.map(|part| receipt.add(part, 0)) else {
                continue;
            };
            // Bad data, a broken constraint, a value too large, or too many partitions to lock.
            let too_many_locks = error.has_code(&["53200"]) && rows.len() > 1;
            if !error.has_code(&["22", "23", "54"]) && !too_many_locks {
                return Err(error);
            }
            // Dropping the connection rolls its transaction back.
            drop(connection);
            (connection, _) = within(TIMEOUT, self.acquire()).await?;
            match rows {
                _ if duplicates == Duplicates::Fail => parts.push((rows, Duplicates::Skip)),
                [] => return Err(error),
                [row] => batch.set_aside.push(SetAside::of_row(row, &error, &key)),
                _ => {
                    let (first, second) = rows.split_at(rows.len() / 2);
                    parts.extend([(second, duplicates), (first, duplicates)]);
                }
            }
        }

        within(
            TIMEOUT,
            copy::count_unknown(&mut connection, &batch.unknown),
        )
        .await?;
        if !batch.set_aside.is_empty() {
            within(TIMEOUT, copy::set_aside(&mut connection, &batch.set_aside)).await?;
        }
        receipt.database = Some(key.database_id());
        self.idle.lock().push((connection, key));
        for record in &batch.set_aside {
            receipt.refuse(record.line, record.is_window, &record.reason);
        }
        Ok((receipt, batch.set_aside.iter().map(|it| it.line).collect()))
    }
}
