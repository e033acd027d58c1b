//! The ingest service's routes and answers, which both ends of them share.

use serde::{Deserialize, Serialize};

/// Takes a `POST` of JSON records, one a line, and answers with a [`Receipt`].
pub const ROWS_ROUTE: &str = "/v1/rows";
/// Answers a `GET` with a [`Document`]. A `POST` hands one back to a database that has lost it.
pub const EXPERIMENTS_ROUTE: &str = "/v1/experiments";
/// In an answer of that route: the milliseconds to wait before asking again, in a large fleet.
pub const NEXT_POLL: &str = "slackline-next-poll-ms";
/// With the value `ignore`, this header has unknown keys skipped and not refused, so that an older
/// service takes a newer server's records.
pub const UNKNOWN_KEYS: &str = "slackline-unknown-keys";
/// The header of a [`Receipt`] that holds its [`database`](Receipt::database).
pub const DATABASE_HEADER: &str = "slackline-database";
/// How many reasons a receipt lists.
const MAX_REFUSALS: usize = 100;

/// One version of the stored experiments, as text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// Counts from 1; 0 before the first change.
    pub version: i64,
    /// An experiment file, which states its own format.
    pub config: String,
    /// Where it comes from. Version 0.1.0 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Lineage>,
}

/// What tells a version from one with the same number in a restored database, or in another one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// When this version and the last few before it were made, newest first, in microseconds since
    /// 1970.
    pub times_us: Vec<i64>,
    /// The database's signature, by which it knows the document if it has lost the version.
    pub signature: String,
    /// What the server should log, until an operator has acted on it.
    pub warning: Option<String>,
}

impl Document {
    /// When the version was made, if it says.
    pub fn time_us(&self) -> Option<i64> {
        self.lineage.as_ref()?.times_us.first().copied()
    }

    /// Whether this is plainly `held`, or one of the versions that came of it.
    pub fn continues(&self, held: &Self) -> bool {
        match (&self.lineage, held.time_us()) {
            (Some(lineage), Some(time_us)) => lineage.times_us.contains(&time_us),
            _ => self.version >= held.version,
        }
    }
}

/// What became of each record of a batch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// Records that were new.
    pub stored: u64,
    /// Records that the database already had.
    pub duplicates: u64,
    /// Records that were set aside, or whose player was forgotten. Sending them again is no use.
    pub refused: u64,
    /// How many of those were interval rows.
    pub refused_windows: u64,
    /// The reasons, for up to 100 of them.
    pub refusals: Vec<Refusal>,
    /// The id of the database that took the batch, which stays the same when that moves or is
    /// restored. An ingest service of version 0.1.0 does not give it.
    #[serde(skip)]
    pub database: Option<String>,
}

/// Why one record was not stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// Its place in the batch, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub reason: String,
}

impl Receipt {
    /// How many records it accounts for.
    pub fn records(&self) -> u64 {
        (self.stored.saturating_add(self.duplicates)).saturating_add(self.refused)
    }

    /// Counts the record on `line` as refused.
    pub fn refuse(&mut self, line: usize, is_interval: bool, reason: &str) {
        self.refused += 1;
        self.refused_windows += u64::from(is_interval);
        if self.refusals.len() < MAX_REFUSALS {
            self.refusals.push(Refusal {
                line,
                reason: reason.to_owned(),
            });
        }
    }

    /// Adds the receipt for a part of the batch that follows `lines_before` others.
    pub fn add(&mut self, part: Self, lines_before: usize) {
        self.database = part.database;
        self.stored += part.stored;
        self.duplicates += part.duplicates;
        self.refused += part.refused;
        self.refused_windows += part.refused_windows;
        let moved = |it: Refusal| Refusal {
            line: it.line + lines_before,
            ..it
        };
        self.refusals.extend(part.refusals.into_iter().map(moved));
        self.refusals.truncate(MAX_REFUSALS);
    }
}
