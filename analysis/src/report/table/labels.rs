//! The cells that name a unit, an arm or a cohort.

use std::{borrow::Cow, collections::BTreeMap};

use unicode_normalization::UnicodeNormalization;

use super::error::TableError;

const MAX_NAMES: usize = 256;

/// The digits of a number that a spreadsheet keeps.
const SPREADSHEET_DIGITS: usize = 15;

/// Without spaces around it, and with one spelling for each accent.
pub(super) fn tidy(label: &str) -> Cow<'_, str> {
    match label.trim() {
        plain if plain.is_ascii() => plain.into(),
        other => other.nfc().collect::<String>().into(),
    }
}

/// A name in lower case and plain letters, without a full stop after it.
fn folded(name: &str) -> String {
    match name.trim_end_matches('.') {
        plain if plain.is_ascii() => plain.to_ascii_lowercase(),
        other => other.nfkc().collect::<String>().to_lowercase(),
    }
}

/// "none" is a policy and "NA" a region, so only what cannot be a name counts as missing.
pub(super) fn is_missing(label: &str) -> bool {
    const WORDS: [&str; 9] = [
        "", "null", "(null)", "<null>", "\\N", "#N/A", "n/a", "<NA>", "nan",
    ];
    WORDS.iter().any(|word| label.eq_ignore_ascii_case(word))
}

/// For an id that is too long a number for a spreadsheet, whether it ends as one leaves it: in zeros.
pub(super) fn ends_in_zeros(id: &str) -> Option<bool> {
    let is_long = id.len() > SPREADSHEET_DIGITS && id.bytes().all(|it| it.is_ascii_digit());
    is_long.then(|| id.bytes().skip(SPREADSHEET_DIGITS).all(|it| it == b'0'))
}

/// The values of the arm's or the cohort's column. Two that are the same once [`folded`] are one.
#[derive(Default)]
pub(super) struct Names {
    /// Each as it was first written.
    written: Vec<String>,
    /// From a folded name to its index in `written`.
    indices: BTreeMap<String, u8>,
    /// One value that was written in two ways.
    pub respelled: Option<(String, String)>,
}

impl Names {
    pub fn index(&mut self, name: &str, flag: &'static str) -> Result<u8, TableError> {
        let key = folded(name);
        if let Some(&index) = self.indices.get(&key) {
            let first = &self.written[usize::from(index)];
            if first != name && self.respelled.is_none() {
                self.respelled = Some((first.clone(), name.to_owned()));
            }
            return Ok(index);
        }
        let index = u8::try_from(self.written.len());
        let index = index.map_err(|_| TableError::TooManyNames(flag, MAX_NAMES))?;
        self.indices.insert(key, index);
        self.written.push(name.to_owned());
        Ok(index)
    }

    /// In alphabetical order, so that the order of the rows makes no difference.
    pub fn sorted(&self) -> Vec<&str> {
        let name = |&at: &u8| self.written[usize::from(at)].as_str();
        self.indices.values().map(name).collect()
    }

    /// For each index, its place in [`sorted`](Self::sorted).
    pub fn places(&self) -> Vec<usize> {
        let mut places = vec![0; self.written.len()];
        for (place, &index) in self.indices.values().enumerate() {
            places[usize::from(index)] = place;
        }
        places
    }

    /// The place in [`sorted`](Self::sorted) of a name from the command line. `1.0` finds `1`.
    pub fn find(&self, name: &str) -> Option<usize> {
        let name = folded(name.trim());
        let position = |fits: &dyn Fn(&str) -> bool| self.indices.keys().position(|it| fits(it));
        position(&|it| it == name).or_else(|| {
            let number = name.parse::<f64>().ok()?;
            position(&|it| it.parse() == Ok(number))
        })
    }
}
