//! Sums a table's rows by unit.
//!
//! This is a hash map and not a polars `group_by`, because release builds leave polars
//! unoptimised, and because rows stream through here without being held in memory.

use std::collections::{BTreeMap, HashMap};

use slackline_experiments::stats::{Groups, Observation};

use super::{columns::Columns, error::TableError};

/// Each takes about 200 bytes. A unit counts once for each cohort that it is in.
const MAX_UNITS: usize = 20_000_000;
const MAX_NAMES: usize = 256;
const MAX_LABEL_BYTES: usize = 1_024;

/// The values of the arm's or the cohort's column. Letter case makes no difference.
#[derive(Default)]
pub(super) struct Names {
    /// Each as it was first written.
    written: Vec<String>,
    /// From a name in lower case to its index in `written`.
    indices: BTreeMap<String, usize>,
    /// One value that was written in two ways.
    pub respelled: Option<(String, String)>,
}

impl Names {
    fn index(&mut self, name: &str, flag: &'static str) -> Result<usize, TableError> {
        let next = self.written.len();
        let index = *self.indices.entry(name.to_lowercase()).or_insert(next);
        match self.written.get(index) {
            None if next == MAX_NAMES => return Err(TableError::TooManyNames(flag, MAX_NAMES)),
            None => self.written.push(name.to_owned()),
            Some(first) if first == name || self.respelled.is_some() => {}
            Some(first) => self.respelled = Some((first.clone(), name.to_owned())),
        }
        Ok(index)
    }

    /// In alphabetical order, so that the order of the rows makes no difference.
    pub fn sorted(&self) -> Vec<&str> {
        Vec::from_iter(self.indices.values().map(|&at| self.written[at].as_str()))
    }
}

/// A unit's id, and the indices of its cohort and its arm.
type Key = (String, usize, usize);
/// Numerator and denominator for each formula that had a complete row.
type Sums = Vec<Option<(f64, f64)>>;
/// One unit's rows in one cohort.
pub(super) type Part<'a> = (&'a Key, &'a Sums);

#[derive(Default)]
pub(super) struct Units {
    columns: Columns,
    sums: HashMap<Key, Sums>,
    pub arms: Names,
    pub cohorts: Names,
    /// Rows with no unit or no arm.
    pub unlabelled: u64,
    /// For each formula, rows that lacked one of its numbers.
    pub incomplete: Vec<u64>,
}

impl Units {
    pub fn new(columns: Columns) -> Self {
        Self {
            incomplete: vec![0; columns.formulas.len()],
            columns,
            ..Self::default()
        }
    }

    /// Adds a row, given its cells by column.
    pub fn add<'a>(
        &mut self,
        text: impl Fn(usize) -> &'a str,
        number: impl Fn(usize) -> Result<Option<f64>, TableError>,
    ) -> Result<(), TableError> {
        let (columns, formulas) = (&self.columns, &self.columns.formulas);
        let (id, arm) = (text(columns.unit).trim(), text(columns.arm).trim());
        let cohort = columns.cohort.map_or("", text).trim();
        // "none" is a policy and "NA" a region, so only what databases write counts as missing.
        let missing = |cell: &str| ["", "NULL", "\\N", "#N/A"].contains(&cell);
        if missing(id) || missing(arm) {
            self.unlabelled += 1;
            return Ok(());
        }
        if id.len().max(arm.len()).max(cohort.len()) > MAX_LABEL_BYTES {
            return Err(TableError::LongLabel(MAX_LABEL_BYTES));
        }
        let arm = self.arms.index(arm, "--arm")?;
        let key = (id.to_owned(), self.cohorts.index(cohort, "--cohort")?, arm);
        if self.sums.len() == MAX_UNITS && !self.sums.contains_key(&key) {
            return Err(TableError::TooLarge(MAX_UNITS, "units"));
        }
        let empty = || vec![None; formulas.len()];
        let sums = self.sums.entry(key).or_insert_with(empty);
        for (at, formula) in formulas.iter().enumerate() {
            let numerator = number(formula.numerator)?;
            match numerator.zip(formula.denominator.map_or(Ok(Some(1.0)), &number)?) {
                Some((above, below)) => {
                    let so_far = sums[at].unwrap_or_default();
                    sums[at] = Some((so_far.0 + above, so_far.1 + below));
                }
                None => self.incomplete[at] += 1,
            }
        }
        Ok(())
    }

    /// Cohorts and arms are in the order of [`Names::sorted`].
    pub fn groups(&self) -> Groups<Part<'_>> {
        let mut parts: Vec<Part<'_>> = self.sums.iter().collect();
        parts.sort_unstable_by_key(|(key, _)| *key);
        let (cohorts, arms) = (&self.cohorts, &self.arms);
        Groups::new(&parts, &cohorts.sorted(), &arms.sorted(), |(key, _)| {
            [&key.0, &cohorts.written[key.1], &arms.written[key.2]]
        })
    }

    pub fn observe(&self, (_, sums): Part<'_>, formula: usize) -> Option<Observation> {
        let (above, below) = (*sums.get(formula)?)?;
        Some(match self.columns.formulas[formula].per_unit {
            true => Observation::value(above / below),
            false => Observation::ratio(above, below),
        })
    }
}
