//! Sums a table's rows by unit.

use std::collections::HashMap;

use slackline_experiments::stats::Observation;
use slackline_replay::ReadError;

use super::columns::Columns;

/// Each takes about 200 bytes.
const MAX_UNITS: usize = 20_000_000;
const MAX_NAMES: usize = 256;
const MAX_LABEL_BYTES: usize = 1_024;

/// The values of the arm's or the cohort's column. Letter case makes no difference.
#[derive(Default)]
pub(super) struct Names {
    /// Each as it was first written.
    pub written: Vec<String>,
    numbers: HashMap<String, usize>,
    /// One value that was written in two ways.
    pub respelled: Option<(String, String)>,
}

impl Names {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.numbers.get(&name.trim().to_lowercase()).copied()
    }

    fn number(&mut self, name: &str, flag: &str) -> Result<usize, ReadError> {
        if let Some(known) = self.find(name) {
            if self.respelled.is_none() && self.written[known] != name {
                self.respelled = Some((self.written[known].clone(), name.to_owned()));
            }
            return Ok(known);
        }
        if self.written.len() == MAX_NAMES {
            return Err(ReadError::new(format!(
                "the column named by {flag} has over {MAX_NAMES} different values; is it the right one?"
            )));
        }
        self.numbers.insert(name.to_lowercase(), self.written.len());
        self.written.push(name.to_owned());
        Ok(self.written.len() - 1)
    }

    /// Their numbers in order of name, so that the order of the rows makes no difference.
    pub fn sorted(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.written.len()).collect();
        order.sort_by_key(|&at| self.written[at].to_lowercase());
        order
    }
}

/// One unit's rows in one cohort.
pub(super) struct Part {
    pub cohort: usize,
    /// Numerator and denominator for each formula that had a complete row.
    sums: Vec<Option<(f64, f64)>>,
}

pub(super) struct Unit {
    /// `None` once it has been seen in two.
    pub arm: Option<usize>,
    pub parts: Vec<Part>,
}

pub(super) struct Units {
    pub columns: Columns,
    pub arms: Names,
    pub cohorts: Names,
    pub by_id: HashMap<String, Unit>,
    /// Rows with no unit or no arm.
    pub unlabelled: u64,
    /// For each formula, rows that lacked one of its numbers.
    pub incomplete: Vec<u64>,
}

impl Units {
    pub fn new(columns: Columns) -> Self {
        let (arms, cohorts, by_id) = Default::default();
        Self {
            incomplete: vec![0; columns.formulas.len()],
            columns,
            arms,
            cohorts,
            by_id,
            unlabelled: 0,
        }
    }

    /// Adds a row, given its cells by column.
    pub fn add<'a>(
        &mut self,
        text: &dyn Fn(usize) -> &'a str,
        number: &dyn Fn(usize) -> Result<Option<f64>, ReadError>,
    ) -> Result<(), ReadError> {
        let Columns {
            unit,
            arm,
            cohort,
            ref formulas,
        } = self.columns;
        let (id, arm, cohort) = (
            text(unit).trim(),
            text(arm).trim(),
            cohort.map_or("", text).trim(),
        );
        // "none" is a policy and "NA" a region, so only what databases write counts as missing.
        let missing = |cell: &str| ["", "NULL", "\\N", "#N/A"].contains(&cell);
        if missing(id) || missing(arm) {
            self.unlabelled += 1;
            return Ok(());
        }
        if [id, arm, cohort]
            .iter()
            .any(|cell| cell.len() > MAX_LABEL_BYTES)
        {
            return Err(ReadError::new(format!(
                "a unit, arm or cohort is over {MAX_LABEL_BYTES} bytes long; are the columns the right ones?"
            )));
        }
        let (arm, cohort) = (
            self.arms.number(arm, "--arm")?,
            self.cohorts.number(cohort, "--cohort")?,
        );
        if self.by_id.len() == MAX_UNITS && !self.by_id.contains_key(id) {
            return Err(ReadError::new(format!(
                "the table has over {MAX_UNITS} units, which is the limit; sample it"
            )));
        }
        let unit = self.by_id.entry(id.to_owned()).or_insert(Unit {
            arm: Some(arm),
            parts: Vec::new(),
        });
        unit.arm = unit.arm.filter(|&first| first == arm);
        let at = unit
            .parts
            .iter()
            .position(|part| part.cohort == cohort)
            .unwrap_or_else(|| {
                unit.parts.reserve_exact(1);
                unit.parts.push(Part {
                    cohort,
                    sums: vec![None; formulas.len()],
                });
                unit.parts.len() - 1
            });
        for ((formula, sums), incomplete) in formulas
            .iter()
            .zip(&mut unit.parts[at].sums)
            .zip(&mut self.incomplete)
        {
            match number(formula.numerator)?.zip(formula.denominator.map_or(Ok(Some(1.0)), number)?)
            {
                Some((above, below)) => {
                    let sums = sums.get_or_insert_default();
                    *sums = (sums.0 + above, sums.1 + below);
                }
                None => *incomplete += 1,
            }
        }
        Ok(())
    }

    pub fn observe(&self, part: &Part, formula: usize) -> Option<Observation> {
        let (above, below) = (*part.sums.get(formula)?)?;
        Some(if self.columns.formulas[formula].per_unit {
            Observation::value(above / below)
        } else {
            Observation::ratio(above, below)
        })
    }
}
