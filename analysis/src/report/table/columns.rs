//! Finds the columns that a request names.

use slackline_replay::{ReadError, table::same_name};

use super::{Measure, Request};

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
    pub fn find(names: &[String], request: &Request) -> Result<Self, ReadError> {
        let (unit, arm) = (column(names, &request.unit)?, column(names, &request.arm)?);
        let formula = |measure: &Measure| match measure {
            Measure::Ratio(text) => ratio(names, text),
            Measure::Mean(text) => mean(names, text),
        };
        let earlier = request.earlier.iter().map(|text| match mean(names, text) {
            Err(_) if text.contains('/') => ratio(names, text),
            found => found,
        });
        Ok(Self {
            unit,
            arm,
            cohort: request
                .cohort
                .as_ref()
                .map(|name| column(names, name))
                .transpose()?,
            formulas: request
                .measures
                .iter()
                .map(formula)
                .chain(earlier)
                .collect::<Result<_, _>>()?,
        })
    }

    pub fn labels(&self) -> impl Iterator<Item = usize> {
        [self.unit, self.arm].into_iter().chain(self.cohort)
    }

    pub fn numbers(&self) -> impl Iterator<Item = usize> {
        self.formulas
            .iter()
            .flat_map(|f| [f.numerator].into_iter().chain(f.denominator))
    }
}

fn column(names: &[String], wanted: &str) -> Result<usize, ReadError> {
    let matching = |same: fn(&str, &str) -> bool| -> Vec<usize> {
        (0..names.len())
            .filter(|&at| same(&names[at], wanted))
            .collect()
    };
    let exact = matching(|a, b| a == b);
    let count = match (if exact.is_empty() {
        matching(same_name)
    } else {
        exact
    })[..]
    {
        [only] => return Ok(only),
        [] => "no column is",
        _ => "several columns are",
    };
    let known: Vec<_> = names
        .iter()
        .take(30)
        .map(|name| format!("{name:.60}"))
        .collect();
    Err(ReadError::new(format!(
        "{count} named {wanted:?}; the columns are {known:?}"
    )))
}

fn mean(names: &[String], text: &str) -> Result<Formula, ReadError> {
    Ok(Formula {
        numerator: column(names, text)?,
        denominator: None,
        per_unit: true,
    })
}

/// A column's own name may have a slash, as in `bytes/s`, so every slash is tried.
fn ratio(names: &[String], text: &str) -> Result<Formula, ReadError> {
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
    found.unwrap_or_else(|| {
        Err(ReadError::new(format!(
            "the ratio {text:?} has no slash; write it as NUM/DEN, or use --mean"
        )))
    })
}
