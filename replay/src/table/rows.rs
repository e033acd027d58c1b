//! What a table's rows come from: delimited text, or columns that have types.

use super::unit::Unit;
use crate::ReadError;

/// One value of a table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    /// Text, which may spell a number or a date. A missing value is empty text.
    Text(&'a str),
    /// A whole number, kept exact since it may be an id.
    Integer(i128),
    /// Any other number. NaN is a missing value.
    Number(f64),
    /// A duration, or a time since some fixed moment, whose type gives its unit.
    Time(f64, Unit),
}

impl Cell<'_> {
    /// A missing value.
    pub const EMPTY: Self = Self::Text("");

    /// The short decimal that a number of single precision stands for: 40.1, not 40.099998.
    pub fn single(value: f32) -> Self {
        let scales = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6].into_iter();
        let mut rounded = scales.map(|scale| (f64::from(value) * scale).round() / scale);
        let short = rounded.find(|it| *it as f32 == value);
        Self::Number(short.unwrap_or(value.into()))
    }
}

/// A cursor over rows, which starts before the first.
pub trait Rows {
    /// Moves to the next row. False at the end.
    ///
    /// # Errors
    /// If the row cannot be read.
    fn advance(&mut self) -> Result<bool, ReadError>;

    /// A cell of the current row; empty if the row is too short.
    fn cell(&self, column: usize) -> Cell<'_>;

    /// An error that says where the current row is, and then `problem`.
    fn blame(&self, problem: String) -> ReadError;

    /// Called before the first row with the only columns that will be asked for.
    fn select(&mut self, _columns: &[usize]) {}

    /// The empty rows of text that were passed over to reach the current row.
    fn blanks_before(&self) -> u64 {
        0
    }
}
