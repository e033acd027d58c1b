//! Delimited text as people really save it, read a row at a time.
//!
//! It may be gzipped; in UTF-8, UTF-16 or the Windows code page; separated by commas,
//! semicolons, tabs, bars or spaces; with decimal commas, a title above the header, a row of
//! units below it, and empty rows.
//!
//! ```
//! use slackline_replay::table::Table;
//!
//! let file = "Match 7\n\nPlayer;Score\nann;1.234,5\n";
//! let mut table = Table::open(file.as_bytes(), &["score"])?;
//! let score = table.column("score")?;
//! let row = table.next_row()?.expect("a row");
//! assert_eq!(row.number(score)?, Some(1234.5));
//! # Ok::<(), slackline_replay::ReadError>(())
//! ```

mod fields;
mod layout;
mod number;
mod unit;

use std::io::Read;

use fields::Fields;
use layout::Layout;
pub use number::Decimal;
use number::Readings;
pub(crate) use number::is_missing;
pub(crate) use unit::words;
pub use unit::{Unit, same_name};

use crate::{
    ReadError,
    error::quoted,
    text::{MAX_BYTES, MAX_LINE, Text},
};

/// How many lines decide the layout.
const SAMPLE_LINES: usize = 400;

/// An open table.
pub struct Table<'a> {
    text: Text<'a>,
    layout: Layout,
    fields: Fields,
    line: String,
}

impl<'a> Table<'a> {
    /// Opens a table. Its header is the row that has all the `wanted` names, or failing that the
    /// row above the first numbers. With no header, the columns are named 1, 2, 3 and so on.
    pub fn open(reader: impl Read + 'a, wanted: &[&str]) -> Result<Self, ReadError> {
        let has = |cells: &[&str], name| cells.iter().any(|cell| same_name(cell, name));
        let is_header = |cells: &[&str]| !wanted.is_empty() && wanted.iter().all(|n| has(cells, n));
        Self::from_text(Text::open(reader, MAX_BYTES)?, &is_header)
    }

    pub(crate) fn from_text(
        mut text: Text<'a>,
        is_header: &dyn Fn(&[&str]) -> bool,
    ) -> Result<Self, ReadError> {
        text.expect_text()?;
        let layout = Layout::detect(&text.head_lines(SAMPLE_LINES), is_header);
        let layout =
            layout.ok_or_else(|| ReadError::new("there is no table in the first lines"))?;
        let mut line = String::new();
        for _ in 0..layout.skip {
            text.read_line(&mut line)?;
        }
        Ok(Self {
            text,
            layout,
            fields: Fields::default(),
            line,
        })
    }

    /// Settles what `1,234` means, which is otherwise taken from the other numbers in the file.
    pub fn set_decimal(&mut self, decimal: Decimal) {
        self.layout.decimals.fill(Some(decimal));
    }

    /// The columns' names as they stand in the header.
    pub fn columns(&self) -> &[String] {
        &self.layout.names
    }

    pub(crate) fn has_header(&self) -> bool {
        self.layout.has_header
    }

    /// The index of the column with this name, whatever its letter case, spaces and punctuation.
    /// The error lists the names that there are.
    pub fn column(&self, name: &str) -> Result<usize, ReadError> {
        let matching = |same: fn(&str, &str) -> bool| -> Vec<usize> {
            (0..self.columns().len())
                .filter(|&at| same(&self.columns()[at], name))
                .collect()
        };
        let exact = matching(|a, b| a == b);
        let found = if exact.is_empty() {
            matching(same_name)
        } else {
            exact
        };
        let count = match found[..] {
            [index] => return Ok(index),
            [] => "no column is",
            _ => "several columns are",
        };
        let (name, all) = (quoted(name), self.list(0..self.columns().len()));
        Err(ReadError::new(format!(
            "{count} named {name}; the columns are {all}"
        )))
    }

    /// These columns' names, for a message.
    pub(crate) fn list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let names = columns
            .into_iter()
            .take(30)
            .map(|at| quoted(&self.columns()[at]));
        names.collect::<Vec<_>>().join(", ")
    }

    /// The unit in a column's name, or in the row of units.
    pub(crate) fn unit(&self, column: usize) -> Option<Unit> {
        let below = || self.layout.units.get(column)?.parse().ok();
        Unit::in_name(&self.columns()[column]).or_else(below)
    }

    /// The next row, passing over empty rows, `# ` comments and repeats of the header.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, ReadError> {
        while self.text.read_line(&mut self.line)? {
            let line = self.text.line();
            if layout::is_decoration(&self.line) && !self.line.contains(self.layout.separator) {
                continue;
            }
            self.split(line)?;
            let Layout {
                names, has_header, ..
            } = &self.layout;
            let width = self.fields.width();
            let is_repeat = *has_header && self.fields.iter().eq(names.iter().take(width.max(2)));
            if width == 0 || is_repeat {
                continue;
            }
            if width > names.len() {
                let message = format!(
                    "{} has {width} cells, but the table has {} columns; if its numbers have \
                     commas, save it with semicolons or put them in quotes",
                    quoted(&self.line),
                    names.len()
                );
                return Err(ReadError::at(line, message));
            }
            return Ok(Some(Row {
                layout: &self.layout,
                fields: &self.fields,
                line,
            }));
        }
        Ok(None)
    }

    /// Splits the line, reading on while a quoted cell is open.
    fn split(&mut self, line: u64) -> Result<(), ReadError> {
        let mut more = String::new();
        while !self.fields.split(&self.line, self.layout.separator) {
            let is_too_long = self.line.len() > MAX_LINE || self.text.line() > line + 200;
            if is_too_long || !self.text.read_line(&mut more)? {
                return Err(ReadError::at(line, "a quote is opened and never closed"));
            }
            self.line.extend(["\n", &more]);
        }
        Ok(())
    }
}

/// One row of a [`Table`].
pub struct Row<'t> {
    layout: &'t Layout,
    fields: &'t Fields,
    line: u64,
}

impl Row<'_> {
    /// The line on which the row starts, from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// A cell, without its quotes and the spaces around it. Empty if the row is too short.
    pub fn text(&self, column: usize) -> &str {
        self.fields.get(column)
    }

    /// A cell's finite number, or `None` if it is empty or says so (`NA`, `NaN`, `null`, `-`).
    pub fn number(&self, column: usize) -> Result<Option<f64>, ReadError> {
        match self.quantity(column)? {
            Some((_, Some(_))) => Err(self.error(column, "is not a bare number; remove the unit")),
            other => Ok(other.map(|(value, _)| value)),
        }
    }

    /// As [`number`](Self::number), with the unit of time that may follow it in the cell.
    pub fn quantity(&self, column: usize) -> Result<Option<(f64, Option<Unit>)>, ReadError> {
        let cell = self.text(column);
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
        let not_a_number = || self.error(column, "is not a number; correct it or remove the row");
        let Readings {
            point,
            comma,
            suffix,
        } = Readings::of(cell);
        let unit = (!suffix.is_empty()).then(|| suffix.parse().map_err(|_| not_a_number()));
        let value = match (point, comma, decimal) {
            (Some(point), Some(comma), None) if point != comma => {
                let choice = "pass --decimal point or --decimal comma";
                return Err(self.error(column, &format!("may be {point} or {comma}; {choice}")));
            }
            (_, Some(comma), Some(Decimal::Comma)) => comma,
            _ => point.or(comma).ok_or_else(not_a_number)?,
        };
        Ok(Some((value, unit.transpose()?)))
    }

    /// An error that names this row's line, the cell and its column, followed by `problem`.
    pub fn error(&self, column: usize, problem: &str) -> ReadError {
        let name = self.layout.names.get(column).map_or("", String::as_str);
        let (cell, name) = (quoted(self.text(column)), quoted(name));
        ReadError::at(self.line, format!("{cell} in column {name} {problem}"))
    }
}
