//! Finds the columns that a request names.

use slackline_replay::table::same_name;

use super::{
    error::TableError,
    request::{Measure, Request},
};

/// The columns of one metric.
#[derive(Clone, Copy)]
pub(super) struct Formula {
    pub numerator: usize,
    /// `None` counts rows.
    pub denominator: Option<usize>,
    /// Whether each unit counts once, whatever its denominator.
    pub per_unit: bool,
}

pub(super) struct Columns {
    pub unit: usize,
    pub arm: usize,
    pub cohort: Option<usize>,
    /// The request's measures, and then its earlier metric if it has one.
    pub formulas: Vec<Formula>,
}

impl Columns {
    pub fn find(names: &[String], request: &Request) -> Result<Self, TableError> {
        let (unit, arm) = (column(names, &request.unit)?, column(names, &request.arm)?);
        let formula = |measure: &Measure| match measure {
            Measure::Ratio(text) => ratio(names, text),
            Measure::Mean(text) => mean(names, text),
        };
        let earlier = request.earlier.iter().map(|text| match mean(names, text) {
            Err(_) if text.contains('/') => ratio(names, text),
            found => found,
        });
        let cohort = request.cohort.as_ref().map(|name| column(names, name));
        let formulas = request.measures.iter().map(formula).chain(earlier);
        Ok(Self {
            unit,
            arm,
            cohort: cohort.transpose()?,
            formulas: formulas.collect::<Result<_, _>>()?,
        })
    }

    pub fn all(&self) -> Vec<usize> {
        let numbers = self
            .formulas
            .iter()
            .flat_map(|it| [Some(it.numerator), it.denominator]);
        let labels = [Some(self.unit), Some(self.arm), self.cohort];
        numbers.chain(labels).flatten().collect()
    }
}

/// The column with exactly this name, or else the one that differs only in spelling.
fn column(names: &[String], wanted: &str) -> Result<usize, TableError> {
    let is_exact = names.iter().any(|name| name == wanted);
    let matches = |&at: &usize| names[at] == wanted || !is_exact && same_name(&names[at], wanted);
    let known = names.iter().take(30).map(|name| format!("{name:.60}"));
    match Vec::from_iter((0..names.len()).filter(matches))[..] {
        [only] => Ok(only),
        [] => Err(TableError::UnknownColumn(wanted.into(), known.collect())),
        _ => Err(TableError::AmbiguousColumn(wanted.into(), known.collect())),
    }
}

fn mean(names: &[String], text: &str) -> Result<Formula, TableError> {
    Ok(Formula {
        numerator: column(names, text)?,
        denominator: None,
        per_unit: true,
    })
}

/// A column's own name may have a slash, as in `bytes/s`, so every slash is tried.
fn ratio(names: &[String], text: &str) -> Result<Formula, TableError> {
    let split = |(at, _): (usize, &str)| {
        let (above, below) = (text[..at].trim(), text[at + 1..].trim());
        let denominator = match column(names, below) {
            Err(_) if below == "1" => None,
            found => Some(found?),
        };
        Ok(Formula {
            numerator: column(names, above)?,
            denominator,
            per_unit: false,
        })
    };
    let found = text.match_indices('/').map(split).reduce(Result::or);
    found.unwrap_or_else(|| Err(TableError::NotARatio(text.to_owned())))
}
