//! One row of a table, and its cells as names and numbers.

use std::borrow::Cow;

use super::{
    layout::Layout,
    number::{Decimal, Readings, is_missing},
    rows::{Cell, Rows},
    unit::Unit,
};
use crate::{ReadError, error::quoted};

/// One row of a [`Table`](super::Table).
pub struct Row<'t> {
    pub(super) layout: &'t Layout,
    pub(super) rows: &'t dyn Rows,
}

impl Row<'_> {
    /// A cell, without its quotes and the spaces around it. Empty if the row is too short, or the
    /// cell has another type than text.
    pub fn text(&self, column: usize) -> &str {
        match self.rows.cell(column) {
            Cell::Text(text) => text,
            _ => "",
        }
    }

    /// A cell of any type as text, for use as a name.
    pub fn label(&self, column: usize) -> Cow<'_, str> {
        match self.rows.cell(column) {
            Cell::Text(text) => text.into(),
            Cell::Integer(value) => value.to_string().into(),
            Cell::Number(value) | Cell::Time(value, _) if value.is_nan() => "".into(),
            Cell::Number(value) | Cell::Time(value, _) => value.to_string().into(),
        }
    }

    /// The [`label`](Self::label) of a cell that tells players or matches apart.
    ///
    /// # Errors
    /// If it is a long number that has been rounded, so that several may have become one.
    pub fn id(&self, column: usize) -> Result<Cow<'_, str>, ReadError> {
        let has_lost_digits = match self.rows.cell(column) {
            Cell::Text(id) => is_rounded(id),
            Cell::Number(id) => id.abs() > 2_f64.powi(53),
            Cell::Integer(_) | Cell::Time(..) => false,
        };
        if has_lost_digits {
            let problem = "is an id that was rounded, as a spreadsheet or a column of floats does, \
                           so different ids have become one; export the ids again as text";
            return Err(self.error(column, problem));
        }
        Ok(self.label(column))
    }

    /// A cell's finite number, or `None` if it is empty or says so (`NA`, `NaN`, `null`, `-`).
    ///
    /// # Errors
    /// If the cell is not a number, has a unit, or could be two numbers, as `1,234` can.
    pub fn number(&self, column: usize) -> Result<Option<f64>, ReadError> {
        match self.quantity(column)? {
            Some((_, Some(_))) => Err(self.error(column, "is not a bare number; remove the unit")),
            other => Ok(other.map(|(value, _)| value)),
        }
    }

    /// As [`number`](Self::number), with the unit of time that the cell or its type may state.
    pub(crate) fn quantity(&self, column: usize) -> Result<Option<(f64, Option<Unit>)>, ReadError> {
        let (value, unit) = match self.rows.cell(column) {
            Cell::Text(text) => return self.parse(column, text),
            Cell::Integer(value) => (value as f64, None),
            Cell::Number(value) => (value, None),
            Cell::Time(value, unit) => (value, Some(unit)),
        };
        match value.is_infinite() {
            true => Err(self.not_a_number(column)),
            false => Ok((!value.is_nan()).then_some((value, unit))),
        }
    }

    pub(super) fn parse(
        &self,
        column: usize,
        cell: &str,
    ) -> Result<Option<(f64, Option<Unit>)>, ReadError> {
        let decimal = self.layout.decimals.get(column).copied().flatten();
        if (decimal == Some(Decimal::Point) || !cell.contains('.'))
            && let Ok(value) = cell.parse::<f64>()
            && value.is_finite()
        {
            return Ok(Some((value, None)));
        }
        if is_missing(cell) {
            return Ok(None);
        }
        let not_a_number = || self.not_a_number(column);
        let readings = Readings::of(cell);
        let suffix = readings.suffix;
        let unit = (!suffix.is_empty()).then(|| suffix.parse().map_err(|_| not_a_number()));
        let value = match (readings.point, readings.comma, decimal) {
            (Some(point), Some(comma), None) if point != comma => {
                let choice = "pass --decimal point or --decimal comma";
                return Err(self.error(column, &format!("may be {point} or {comma}; {choice}")));
            }
            (_, Some(comma), Some(Decimal::Comma)) => comma,
            (point, comma, _) => point.or(comma).ok_or_else(not_a_number)?,
        };
        Ok(Some((value, unit.transpose()?)))
    }

    /// The empty rows above this one. In a table of one column they are missing values.
    pub(crate) fn blanks_before(&self) -> u64 {
        self.rows.blanks_before()
    }

    pub(super) fn not_a_number(&self, column: usize) -> ReadError {
        self.error(column, "is not a number; correct it or remove the row")
    }

    /// An error that names this row, the cell and its column, followed by `problem`.
    pub fn error(&self, column: usize, problem: &str) -> ReadError {
        let name = self.layout.names.get(column).map_or("", String::as_str);
        let (cell, name) = (quoted(&self.label(column)), quoted(name));
        self.blame(format!("{cell} in column {name} {problem}"))
    }

    /// An error that names this row.
    pub fn blame(&self, problem: impl ToString) -> ReadError {
        self.rows.blame(problem.to_string())
    }
}

/// Whether an id is a long number that has lost digits, as `7.65612E+16` has. R writes 100000 as
/// `1e+05`, which has lost none.
pub(crate) fn is_rounded(id: &str) -> bool {
    let Some((mantissa, exponent)) = id.split_once('+') else {
        return false;
    };
    let is_number = |digits: &str| digits.replace(',', ".").parse::<f64>().is_ok();
    let decimals = mantissa.len().saturating_sub("1.E".len());
    let is_short = |it: usize| it > 10 && it > decimals.min(f64::DIGITS as usize);
    mantissa.strip_suffix(['e', 'E']).is_some_and(is_number) && exponent.parse().is_ok_and(is_short)
}
