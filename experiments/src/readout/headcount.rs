//! Counts distinct players in bounded memory.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::PlayerTotals;

/// Players of matches are counted exactly up to this many, and to about 0.6% past it.
const KEPT: usize = 32_768;

/// Takes players in order of unit.
#[derive(Clone, Debug, Default)]
pub(super) struct Headcount {
    /// Players who are their own unit. Their sums come one after another, so this is exact.
    units: u64,
    previous: Option<u64>,
    /// The smallest hashes of the players in matches, who may come again in any later match.
    smallest: BTreeSet<u64>,
}

impl Headcount {
    pub fn add(&mut self, part: &PlayerTotals) {
        let mut hasher = DefaultHasher::new();
        part.player.hash(&mut hasher);
        let hash = hasher.finish();
        if part.unit == part.player {
            self.units += u64::from(self.previous.replace(hash) != Some(hash));
        } else if self.smallest.insert(hash) && self.smallest.len() > KEPT {
            self.smallest.pop_last();
        }
    }

    pub fn count(&self) -> u64 {
        // Of n evenly spread hashes, the kth smallest lies at about k / n of their range.
        let in_matches = match self.smallest.last() {
            Some(&kth) if self.smallest.len() == KEPT => {
                ((KEPT - 1) as f64 * u64::MAX as f64 / kth as f64).round() as u64
            }
            _ => self.smallest.len() as u64,
        };
        self.units + in_matches
    }
}
