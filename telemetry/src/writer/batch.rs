//! Turns records into rows that are ready for COPY: checked, repaired and pseudonymous.

use std::{collections::BTreeMap, sync::Arc};

use slackline_rows::Record;
use sqlx::error::BoxDynError;

use super::{
    keys::{self, UnknownKeys},
    outcome,
    row::{Row, WINDOWS},
};
use crate::{Error, Pseudonyms};

/// How much of a refused record is kept.
const KEPT_BYTES: usize = 8_192;

/// What a batch is made from.
pub(crate) enum Input {
    Records(Vec<Record>),
    /// JSON records, one a line.
    Lines(Vec<u8>, UnknownKeys),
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
        }
        batch
    }

    fn push_lines(&mut self, lines: &[u8], unknown: UnknownKeys, key: &Pseudonyms) {
        let lines = lines.strip_prefix("\u{feff}".as_bytes()).unwrap_or(lines);
        let lines = (1..).zip(lines.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii));
        for (line, text) in lines.filter(|(_, text)| !text.is_empty()) {
            match serde_json::from_slice(text) {
                Ok(record) if unknown == UnknownKeys::Ignore => self.push(line, record, None, key),
                Ok(record) => self.push(line, record, keys::find_unknown(text), key),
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

    /// Adds a row, or sets the record aside if it has a `fault` already or is found to have one.
    fn push(&mut self, line: usize, mut record: Record, fault: Option<String>, key: &Pseudonyms) {
        let repaired = record.repair().map_err(BoxDynError::from);
        let player = record.player().map(|id| key.of(id));
        if let Record::Outcome(it) = &mut record {
            outcome::conceal(it, key);
        }
        let checked = fault.map_or(repaired, |fault| Err(fault.into()));
        let reason = match checked.and_then(|_| Row::encode(line, &record, player.clone())) {
            Ok(mut row) => {
                let columns = std::mem::take(&mut row.columns);
                self.tables.entry(row.table).or_insert(columns);
                return self.rows.push(row);
            }
            Err(reason) => reason.to_string(),
        };
        if let Some(subject) = record.subject_mut() {
            Arc::make_mut(subject).player = player.clone().unwrap_or_default();
        }
        let text = serde_json::to_string(&record).unwrap_or_default();
        self.set_aside.push(SetAside {
            line,
            is_window: matches!(record, Record::Window(_)),
            digest: key.digest(text.as_bytes()),
            player,
            reason,
            record: Some(text[..text.floor_char_boundary(KEPT_BYTES)].to_owned()),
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

/// serde quotes a value that it did not expect, and that value may be a player's id.
fn without_values(error: &serde_json::Error) -> String {
    let text = error.to_string().replace(" at line 1 ", " at ");
    match text.rsplit_once(", expected ") {
        Some((_, expected)) => format!("expected {expected}"),
        None => text,
    }
}
