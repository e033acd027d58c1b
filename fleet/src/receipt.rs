//! What became of a batch.

use serde::{Deserialize, Serialize};

/// How many reasons a receipt lists.
const MAX_REFUSALS: usize = 100;

/// What became of each record. It is also the ingest route's answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// Records that were new.
    pub stored: u64,
    /// Records that the database already had.
    pub duplicates: u64,
    /// Records that were set aside, or whose player was forgotten. Sending them again is no use.
    pub refused: u64,
    /// How many of those were window rows.
    pub refused_windows: u64,
    /// The reasons, for up to 100 of them.
    pub refusals: Vec<Refusal>,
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
    #[doc(hidden)]
    pub fn refuse(&mut self, line: usize, is_window: bool, reason: &str) {
        self.refused += 1;
        self.refused_windows += u64::from(is_window);
        if self.refusals.len() < MAX_REFUSALS {
            self.refusals.push(Refusal {
                line,
                reason: reason.to_owned(),
            });
        }
    }

    /// Adds the receipt for a part of the batch that follows `lines_before` others.
    #[doc(hidden)]
    pub fn add(&mut self, part: Self, lines_before: usize) {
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
