//! Turns records into rows that are ready for COPY: checked, repaired and pseudonymous.

use std::{collections::BTreeMap, sync::Arc};

use slackline_rows::Record;
use sqlx::error::BoxDynError;

use super::{
    keys::{self, MAX_UNKNOWN, Unknown, UnknownKeys},
    outcome,
    row::{Row, WINDOWS},
    times::{BadTime, Times},
};
use crate::{Error, Pseudonyms};

/// How much of a refused record is kept, unless it can be loaded again.
const KEPT_BYTES: usize = 8_192;

/// What a batch is made from.
pub(crate) enum Input {
    Records(Vec<Record>),
    /// JSON records, one a line.
    Lines(Vec<u8>, UnknownKeys),
    /// Records that were set aside, and so hold pseudonyms already.
    SetAside(Vec<Record>),
}

/// A record that cannot be stored. Nothing in it names the player but by pseudonym.
pub(super) struct SetAside {
    pub line: usize,
    pub is_window: bool,
    /// Tells a record that was sent again from a new one.
    pub digest: [u8; 16],
    pub player: Option<String>,
    pub reason: String,
    pub record: Option<String>,
}

#[derive(Default)]
pub(super) struct Batch {
    /// Each table that has rows here, with the columns that they fill.
    pub tables: BTreeMap<&'static str, Vec<&'static str>>,
    pub rows: Vec<Row>,
    pub set_aside: Vec<SetAside>,
    /// The keys that were dropped, each with the number of records that had it.
    pub unknown: BTreeMap<String, i64>,
    times: Times,
}

impl Batch {
    pub fn new(input: Input, key: &Pseudonyms) -> Self {
        let mut batch = Self::default();
        match input {
            Input::Lines(lines, unknown) => batch.push_lines(&lines, unknown, key),
            Input::Records(records) => {
                for (line, record) in (1..).zip(records) {
                    batch.push(line, record, None, key);
                }
            }
            Input::SetAside(records) => {
                for (line, record) in (1..).zip(records) {
                    let player = record.player().map(str::to_owned);
                    batch.push_checked(line, record, player, Ok(()), key);
                }
            }
        }
        batch
    }

    fn push_lines(&mut self, lines: &[u8], unknown: UnknownKeys, key: &Pseudonyms) {
        for (line, text) in records(lines) {
            match keys::parse(text) {
                Ok((record, found)) if unknown == UnknownKeys::Ignore => {
                    self.count_unknown(&found);
                    self.push(line, record, None, key);
                }
                Ok((record, found)) => {
                    self.push(line, record, found.first().map(Unknown::refusal), key);
                }
                // The text is not kept: who knows where in it the player's id or address is.
                Err(error) => self.set_aside.push(SetAside {
                    line,
                    is_window: text[1..].trim_ascii_start().starts_with(b"\"window\""),
                    digest: key.digest(text),
                    player: None,
                    reason: without_values(&error),
                    record: None,
                }),
            }
        }
    }

    fn count_unknown(&mut self, found: &[Unknown]) {
        for name in found.iter().map(Unknown::name) {
            if self.unknown.len() < MAX_UNKNOWN || self.unknown.contains_key(&name) {
                *self.unknown.entry(name).or_default() += 1;
            }
        }
    }

    /// Adds a row, or sets the record aside if it has a `fault` already or is found to have one.
    fn push(&mut self, line: usize, mut record: Record, fault: Option<String>, key: &Pseudonyms) {
        let repaired = record.repair().map_err(BoxDynError::from);
        let player = record.player().map(|id| key.of(id));
        if let Record::Outcome(it) = &mut record {
            outcome::conceal(it, key);
        }
        let checked = fault.map_or(repaired, |fault| Err(fault.into()));
        self.push_checked(line, record, player, checked.map(drop), key);
    }

    fn push_checked(
        &mut self,
        line: usize,
        mut record: Record,
        player: Option<String>,
        checked: Result<(), BoxDynError>,
        key: &Pseudonyms,
    ) {
        let admitted = checked.and_then(|()| {
            let row = Row::encode(line, &record, player.clone())?;
            self.times
                .admit(record.time_us(), row.partition().is_some())?;
            Ok(row)
        });
        let reason = match admitted {
            Ok(mut row) => {
                let columns = std::mem::take(&mut row.columns);
                self.tables.entry(row.table).or_insert(columns);
                return self.rows.push(row);
            }
            Err(reason) => reason,
        };
        if let Some(subject) = record.subject_mut() {
            Arc::make_mut(subject).player = player.clone().unwrap_or_default();
        }
        let text = serde_json::to_string(&record).unwrap_or_default();
        let kept = match reason.is::<BadTime>() {
            true => text.len(),
            false => text.floor_char_boundary(KEPT_BYTES),
        };
        self.set_aside.push(SetAside {
            line,
            is_window: matches!(record, Record::Window(_)),
            digest: key.digest(text.as_bytes()),
            player,
            reason: reason.to_string(),
            record: Some(text[..kept].to_owned()),
        });
    }
}

impl SetAside {
    /// For a row that passed our checks, and that Postgres would not take.
    pub fn of_row(row: &Row, error: &Error, key: &Pseudonyms) -> Self {
        let (table, time_us) = (row.table, row.time.timestamp_micros());
        Self {
            line: row.line,
            is_window: table == WINDOWS,
            digest: key.digest(&row.tuple),
            player: row.player.clone(),
            reason: error.to_string(),
            record: Some(format!(r#"{{"table":"{table}","time_us":{time_us}}}"#)),
        }
    }
}

/// Each line that is not blank, after its number.
pub(super) fn records(lines: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let lines = lines.strip_prefix("\u{feff}".as_bytes()).unwrap_or(lines);
    let lines = (1..).zip(lines.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii));
    lines.filter(|(_, text)| !text.is_empty())
}

/// serde quotes a value that it did not expect, and that value may be a player's id.
fn without_values(error: &serde_json::Error) -> String {
    let text = error.to_string().replace(" at line 1 ", " at ");
    match text.rsplit_once(", expected ") {
        Some((_, expected)) => format!("expected {expected}"),
        None => text,
    }
}
