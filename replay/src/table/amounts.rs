//! A column of any quantity, whose cells may be truth values or carry a unit.

use super::{number::Readings, row::Row, rows::Cell, unit::Unit};
use crate::ReadError;

const CURRENCIES: [char; 7] = ['$', '€', '£', '¥', '￥', '₩', '₹'];
const TRUE: [&str; 8] = [
    "true",
    "t",
    "yes",
    "y",
    "wahr",
    "vrai",
    "verdadero",
    "истина",
];
const FALSE: [&str; 8] = ["false", "f", "no", "n", "falsch", "faux", "falso", "ложь"];

/// Reads one column's cells on one scale. `TRUE` is 1 and `12%` is 0.12. Times are converted to the
/// unit in the column's name, or else to the first cell's. Any other unit, as in `$4.99` or `3 kB`,
/// must be the same throughout.
#[derive(Clone, Debug)]
pub struct Amounts {
    column: usize,
    named: Option<Unit>,
    /// The unit of the first cell that is not 0; empty if that has none.
    first: Option<String>,
}

impl Amounts {
    /// For the column with this index and name.
    pub fn new(column: usize, name: &str) -> Self {
        Self {
            column,
            named: Unit::in_name(name),
            first: None,
        }
    }

    /// The row's finite number, or `None` if the cell is empty or says so.
    ///
    /// # Errors
    /// If the cell is not a number, could be two numbers, or has a unit that the others lack.
    pub fn read(&mut self, row: &Row<'_>) -> Result<Option<f64>, ReadError> {
        let Cell::Text(cell) = row.rows.cell(self.column) else {
            return Ok(row.quantity(self.column)?.map(|(value, _)| value));
        };
        let (value, unit) = match row.quantity(self.column) {
            Ok(None) => return Ok(None),
            Ok(Some((value, None))) => (value, ""),
            _ if TRUE.contains(&&*cell.to_lowercase()) => (1.0, ""),
            _ if FALSE.contains(&&*cell.to_lowercase()) => (0.0, ""),
            _ => {
                let (digits, unit) = split(cell);
                match row.parse(self.column, &digits)? {
                    Some((value, None)) => (value, unit),
                    _ => return Err(row.not_a_number(self.column)),
                }
            }
        };
        if value == 0.0 {
            return Ok(Some(0.0));
        }
        let time = |unit: &str| {
            self.named
                .filter(|_| unit.is_empty())
                .or_else(|| unit.parse().ok())
        };
        let first: &str = self.first.get_or_insert_with(|| unit.to_owned());
        if unit.is_empty() && first.is_empty() {
            return Ok(Some(value));
        }
        match (time(unit), time(first).map(|it| self.named.unwrap_or(it))) {
            (Some(from), Some(to)) if from != to => Ok(Some(from.to_ms(value) / to.to_ms(1.0))),
            (Some(_), Some(_)) => Ok(Some(value)),
            _ if unit == first => Ok(Some(if unit == "%" { value / 100.0 } else { value })),
            _ => {
                let above = if first.is_empty() { "no unit" } else { first };
                let problem = format!("is not a number like those above it, which have {above}");
                Err(row.error(
                    self.column,
                    &format!("{problem}; give them all the same unit"),
                ))
            }
        }
    }
}

/// A cell's number, and the currency before it or the unit after it.
fn split(cell: &str) -> (String, &str) {
    if let Some(currency) = cell.matches(CURRENCIES).next() {
        return (cell.replacen(currency, "", 1).trim().to_owned(), currency);
    }
    let unit = Readings::of(cell).suffix;
    // Digits after the number make it a date, a range or an id.
    match cell
        .strip_suffix(unit)
        .filter(|_| !unit.contains(char::is_numeric))
    {
        Some(digits) => (digits.trim().to_owned(), unit),
        None => (cell.to_owned(), ""),
    }
}
