//! Turns records into rows that are ready for COPY: checked, repaired and pseudonymous.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

use chrono::{DateTime, Utc};
use slackline_rows::Record;
use sqlx::PgConnection;

use super::{
    keys::{self, UnknownKeys},
    tables::{self, Table},
};
use crate::{Error, Pseudonyms};

const DAY_US: i64 = 86_400_000_000;
/// Allows for a clock in the wrong time zone. A row further ahead would long pass for the latest.
const FURTHEST_AHEAD_US: i64 = DAY_US;
/// How much of a refused record is kept.
const KEPT_BYTES: usize = 8_192;

pub(super) struct Row {
    pub(super) line: usize,
    pub(super) table: Table,
    pub(super) time_us: i64,
    pub(super) player: Option<String>,
    bytes: Range<usize>,
}

/// A record that cannot be stored. Nothing in it names the player but by pseudonym.
pub(super) struct SetAside {
    pub(super) line: usize,
    pub(super) is_window: bool,
    /// Tells a record that was sent again from a new one.
    pub(super) digest: [u8; 16],
    pub(super) player: Option<String>,
    pub(super) reason: String,
    pub(super) record: Option<String>,
}

pub(super) struct Batch {
    key: Pseudonyms,
    latest_us: i64,
    tuples: Vec<u8>,
    pub(super) rows: Vec<Row>,
    pub(super) set_aside: Vec<SetAside>,
}

impl Batch {
    fn new(key: &Pseudonyms) -> Self {
        let now = DateTime::<Utc>::from(std::time::SystemTime::now());
        Self {
            key: key.clone(),
            latest_us: now.timestamp_micros() + FURTHEST_AHEAD_US,
            tuples: Vec::new(),
            rows: Vec::new(),
            set_aside: Vec::new(),
        }
    }

    pub(super) fn of_records(records: Vec<Record>, key: &Pseudonyms) -> Self {
        let mut batch = Self::new(key);
        for (line, record) in (1..).zip(records) {
            batch.push(line, record, Ok(()));
        }
        batch
    }

    pub(super) fn of_lines(lines: &[u8], unknown: UnknownKeys, key: &Pseudonyms) -> Self {
        let mut batch = Self::new(key);
        let lines = lines.strip_prefix("\u{feff}".as_bytes()).unwrap_or(lines);
        let lines = (1..).zip(lines.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii));
        for (line, text) in lines.filter(|(_, text)| !text.is_empty()) {
            match serde_json::from_slice(text) {
                Ok(record) if unknown == UnknownKeys::Ignore => batch.push(line, record, Ok(())),
                Ok(record) => batch.push(line, record, keys::check(text)),
                // The text is not kept: who knows where in it the player's id or address is.
                Err(error) => batch.set_aside.push(SetAside {
                    line,
                    is_window: text[1..].trim_ascii_start().starts_with(b"\"window\""),
                    digest: key.digest(text),
                    player: None,
                    reason: without_values(&error),
                    record: None,
                }),
            }
        }
        batch
    }

    fn push(&mut self, line: usize, mut record: Record, keys: Result<(), String>) {
        let mut outcome = keys.and(record.repair().map_err(|unusable| unusable.to_string()));
        let time_us = record.time_us();
        if outcome.is_ok() && time_us > self.latest_us {
            outcome = Err(format!(
                "time_us is {time_us}, over a day ahead; set the clock"
            ));
        }
        let player = record.subject().map(|subject| self.key.of(&subject.player));
        let start = self.tuples.len();
        let name = player.as_deref().unwrap_or_default();
        match outcome.and_then(|_| tables::encode(&record, name, &mut self.tuples)) {
            Ok(table) => {
                let bytes = start..self.tuples.len();
                self.rows.push(Row {
                    line,
                    table,
                    time_us,
                    player,
                    bytes,
                });
            }
            Err(reason) => {
                if let Some(subject) = record.subject_mut() {
                    Arc::make_mut(subject).player = name.to_owned();
                }
                let mut text = serde_json::to_string(&record).unwrap_or_default();
                let digest = self.key.digest(text.as_bytes());
                text.truncate(text.floor_char_boundary(KEPT_BYTES));
                text.shrink_to_fit();
                let (is_window, record) = (matches!(record, Record::Window(_)), Some(text));
                self.set_aside.push(SetAside {
                    line,
                    is_window,
                    digest,
                    player,
                    reason,
                    record,
                });
            }
        }
    }

    pub(super) fn tuple(&self, row: &Row) -> &[u8] {
        &self.tuples[row.bytes.clone()]
    }

    /// For a row that passed our checks, and that Postgres would not take.
    pub(super) fn refuse(&self, row: &Row, reason: String) -> SetAside {
        SetAside {
            line: row.line,
            is_window: row.table == Table::Windows,
            digest: self.key.digest(self.tuple(row)),
            player: row.player.clone(),
            reason,
            record: Some(format!(
                r#"{{"table":"{}","time_us":{}}}"#,
                row.table.name(),
                row.time_us
            )),
        }
    }
}

/// serde quotes a value that it did not expect, and that value may be a player's id.
fn without_values(error: &serde_json::Error) -> String {
    let text = error
        .to_string()
        .replace(" at line 1 column ", " at column ");
    match text.rsplit_once(", expected ") {
        Some((_, expected)) => format!("expected {expected}"),
        None => text,
    }
}

/// The partitions that `rows` go to.
pub(super) fn partitions(rows: &[Row]) -> BTreeSet<(Table, DateTime<Utc>)> {
    let partitioned = rows.iter().filter(|row| row.table != Table::Exposures);
    let days: BTreeSet<_> = partitioned
        .map(|row| (row.table, row.time_us / DAY_US))
        .collect();
    let start = |(table, day)| Some((table, DateTime::from_timestamp_micros(day * DAY_US)?));
    days.into_iter().filter_map(start).collect()
}

/// When each of the players of `rows` was forgotten, if that was after the oldest row.
pub(super) async fn forgotten(
    connection: &mut PgConnection,
    rows: &[Row],
) -> Result<HashMap<String, i64>, Error> {
    let oldest = rows.iter().map(|row| row.time_us).min();
    let since: Vec<(String, DateTime<Utc>)> = sqlx::query_as(
        "SELECT player, forgotten_at FROM forgotten_players WHERE forgotten_at >= $1",
    )
    .bind(oldest.and_then(DateTime::from_timestamp_micros))
    .fetch_all(connection)
    .await?;
    Ok(since
        .into_iter()
        .map(|(player, at)| (player, at.timestamp_micros()))
        .collect())
}
