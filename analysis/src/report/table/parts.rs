//! The sums of many millions of units, in a few flat arrays.
//!
//! This is not a polars `group_by`, because release builds leave polars unoptimised, and because
//! rows stream through here without being held in memory.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;

use super::error::TableError;

/// A unit counts once for each cohort that it is in.
const MAX_UNITS: usize = 20_000_000;
/// For ids and sums. With the index, all stays under 2 GB.
const MAX_MB: usize = 1_300;

/// A unit's id, and the indices of its cohort and its arm.
pub(super) type Key<'a> = (&'a [u8], u8, u8);
/// A numerator and a denominator; NaN until a row has had both.
pub(super) type Sum = [f64; 2];

/// A part is one unit's rows in one cohort and arm. Parts are numbered from 0.
#[derive(Default)]
pub(super) struct Parts {
    /// Every part's id, end to end.
    ids: Vec<u8>,
    /// Where each part's id ends, its cohort and its arm.
    keys: Vec<(u32, u8, u8)>,
    /// `width` of them for each part.
    sums: Vec<Sum>,
    width: usize,
    index: HashTable<u32>,
    hasher: RandomState,
}

impl Parts {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            ..Self::default()
        }
    }

    pub fn key(&self, part: u32) -> Key<'_> {
        let start = part.checked_sub(1).map_or(0, |it| self.keys[it as usize].0);
        let (end, cohort, arm) = self.keys[part as usize];
        (&self.ids[start as usize..end as usize], cohort, arm)
    }

    pub fn sums(&self, part: u32) -> &[Sum] {
        &self.sums[part as usize * self.width..][..self.width]
    }

    /// The sums of the part with this key, which is added if it is new.
    pub fn entry(&mut self, key: Key<'_>) -> Result<&mut [Sum], TableError> {
        let hash = self.hasher.hash_one(key);
        let part = match self.index.find(hash, |&part| self.key(part) == key) {
            Some(&part) => part,
            None => self.push(key, hash)?,
        };
        Ok(&mut self.sums[part as usize * self.width..][..self.width])
    }

    fn push(&mut self, (id, cohort, arm): Key<'_>, hash: u64) -> Result<u32, TableError> {
        let part = self.keys.len();
        if part == MAX_UNITS {
            return Err(TableError::TooLarge(MAX_UNITS, "units"));
        }
        let bytes = self.ids.len() + size_of_val(&self.keys[..]) + size_of_val(&self.sums[..]);
        if bytes > MAX_MB * 1_000_000 {
            return Err(TableError::TooLarge(MAX_MB, "MB of ids and sums"));
        }
        // The index never grows by itself, which would visit the ids at random.
        let unneeded = |_: &u32| unreachable!("the index has room");
        if part == self.index.capacity() {
            self.index = HashTable::new();
            self.index.reserve(2 * part + 1, unneeded);
            for part in 0..part as u32 {
                let hash = self.hasher.hash_one(self.key(part));
                self.index.insert_unique(hash, part, unneeded);
            }
        }
        self.index.insert_unique(hash, part as u32, unneeded);
        append(&mut self.ids, id.iter().copied());
        append(
            &mut self.keys,
            [(self.ids.len() as u32, cohort, arm)].into_iter(),
        );
        append(
            &mut self.sums,
            std::iter::repeat_n([f64::NAN; 2], self.width),
        );
        Ok(part as u32)
    }

    /// All parts in order of id. No more can be added.
    pub fn sort(&mut self) -> Vec<u32> {
        self.index = HashTable::new();
        let mut parts = Vec::from_iter(0..self.keys.len() as u32);
        parts.sort_unstable_by_key(|&part| self.key(part));
        parts
    }
}

/// Grows `list` by an eighth when it is full, where `extend` would double it.
fn append<T>(list: &mut Vec<T>, items: impl ExactSizeIterator<Item = T>) {
    if list.capacity() - list.len() < items.len() {
        list.reserve_exact(items.len() + list.len() / 8);
    }
    list.extend(items);
}
