//! Sums a table's rows by unit, and groups the units by cohort and arm.

use std::borrow::Cow;

use slackline_experiments::stats::Observation;
use slackline_replay::table::{Amounts, Row};

use super::{
    columns::Columns,
    error::TableError,
    labels::{self, Names},
    parts::Parts,
};

const MAX_LABEL_BYTES: usize = 1_024;

pub(super) struct Units {
    columns: Columns,
    /// A reader for each of the table's columns.
    amounts: Vec<Amounts>,
    parts: Parts,
    pub arms: Names,
    pub cohorts: Names,
    /// Rows with no unit or no arm.
    pub unlabelled: u64,
    /// For each formula, rows that lacked one of its numbers.
    pub incomplete: Vec<u64>,
}

/// The units, as numbers for [`Units::observe`].
pub(super) struct Groups {
    /// By cohort and then by arm, both in the order of [`Names::sorted`].
    pub cohorts: Vec<Vec<Vec<u32>>>,
    /// Units seen in more than one arm, which are left out.
    pub in_two_arms: u64,
}

impl Units {
    pub fn new(columns: Columns, names: &[String]) -> Self {
        Self {
            amounts: Vec::from_iter((0..).zip(names).map(|(at, name)| Amounts::new(at, name))),
            parts: Parts::new(columns.formulas.len()),
            arms: Names::default(),
            cohorts: Names::default(),
            unlabelled: 0,
            incomplete: vec![0; columns.formulas.len()],
            columns,
        }
    }

    pub fn add(&mut self, row: &Row<'_>) -> Result<(), TableError> {
        let columns = &self.columns;
        let cohort = columns.cohort.map(|at| row.label(at));
        let cells = [
            row.id(columns.unit)?,
            row.label(columns.arm),
            cohort.unwrap_or_default(),
        ];
        let [id, arm, cohort] = cells.each_ref().map(|cell| labels::tidy(cell));
        if labels::is_missing(&id) || labels::is_missing(&arm) {
            self.unlabelled += 1;
            return Ok(());
        }
        if id.len().max(arm.len()).max(cohort.len()) > MAX_LABEL_BYTES {
            return Err(TableError::LongLabel(MAX_LABEL_BYTES));
        }
        let (cohort, arm) = (
            self.cohorts.index(&cohort, "--cohort")?,
            self.arms.index(&arm, "--arm")?,
        );
        let sums = self.parts.entry((id.as_bytes(), cohort, arm))?;
        for (at, formula) in columns.formulas.iter().enumerate() {
            let mut number = |column: usize| self.amounts[column].read(row);
            let numerator = number(formula.numerator)?;
            match numerator.zip(formula.denominator.map_or(Ok(Some(1.0)), number)?) {
                Some((above, below)) if sums[at][1].is_nan() => sums[at] = [above, below],
                Some((above, below)) => sums[at] = [sums[at][0] + above, sums[at][1] + below],
                None => self.incomplete[at] += 1,
            }
        }
        Ok(())
    }

    /// Call this once, after the last row.
    pub fn group(&mut self) -> Result<Groups, TableError> {
        let (sorted, parts) = (self.parts.sort(), &self.parts);
        let (cohorts, arms) = (self.cohorts.places(), self.arms.places());
        let mut groups = Groups {
            cohorts: vec![vec![Vec::new(); arms.len()]; cohorts.len()],
            in_two_arms: 0,
        };
        let mut merged = None;
        for unit in sorted.chunk_by(|&a, &b| parts.key(a).0 == parts.key(b).0) {
            let arm = parts.key(unit[0]).2;
            if unit.iter().any(|&part| parts.key(part).2 != arm) {
                groups.in_two_arms += 1;
                merged = merged
                    .or(Some(self.id(unit[0])).filter(|id| labels::ends_in_zeros(id).is_some()));
                continue;
            }
            for &part in unit {
                let cohort = cohorts[usize::from(parts.key(part).1)];
                groups.cohorts[cohort][arms[usize::from(arm)]].push(part);
            }
        }
        // A spreadsheet that shows long ids in full has still rounded them, and so merged some.
        let is_whole = |&part: &u32| labels::ends_in_zeros(&self.id(part)) == Some(false);
        match merged.filter(|_| !sorted.iter().any(is_whole)) {
            Some(id) => Err(TableError::RoundedIds(id.into_owned())),
            None => Ok(groups),
        }
    }

    pub fn id(&self, part: u32) -> Cow<'_, str> {
        String::from_utf8_lossy(self.parts.key(part).0)
    }

    /// `None` if none of the unit's rows had the formula's numbers, or there is no such formula.
    pub fn observe(&self, part: u32, formula: usize) -> Option<Observation> {
        let &[above, below] = self.parts.sums(part).get(formula)?;
        (!below.is_nan()).then(|| match self.columns.formulas[formula].per_unit {
            true => Observation::value(above / below),
            false => Observation::ratio(above, below),
        })
    }
}
