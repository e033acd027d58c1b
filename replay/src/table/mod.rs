//! Delimited text as people really save it, read a row at a time.
//!
//! It may be gzipped; in UTF-8, UTF-16 or a Windows code page; separated by commas,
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
mod timestamp;
mod to_csv;
mod unit;

use std::io::Read;

use fields::{Fields, Splitter};
use layout::Layout;
pub use number::Decimal;
use number::Readings;
use number::is_missing;
pub(crate) use timestamp::Timestamps;
pub use to_csv::to_csv;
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
    splitter: Splitter,
    fields: Fields,
    line: String,
    /// Columns of ids or names, in which two values that differ must not be read as one.
    keys: Vec<usize>,
}

impl<'a> Table<'a> {
    /// Opens a table. Its header is the row that has all the `wanted` names, or failing that the
    /// row above the first numbers. With no header, the columns are named 1, 2, 3 and so on.
    ///
    /// # Errors
    /// If the file cannot be read, is not text, or has no table in its first lines.
    pub fn open(reader: impl Read + 'a, wanted: &[&str]) -> Result<Self, ReadError> {
        let has = |cells: &[&str], name| cells.iter().any(|cell| same_name(cell, name));
        let is_header = |cells: &[&str]| !wanted.is_empty() && wanted.iter().all(|n| has(cells, n));
        let mut table = Self::from_text(Text::open(reader, MAX_BYTES)?, &is_header)?;
        table.keys = wanted.iter().flat_map(|name| table.column(name)).collect();
        Ok(table)
    }

    pub(crate) fn from_text(
        mut text: Text<'a>,
        is_header: &dyn Fn(&[&str]) -> bool,
    ) -> Result<Self, ReadError> {
        let layout = Layout::detect(&text.head_lines(SAMPLE_LINES), is_header);
        let layout = layout.ok_or(ReadError::new("there is no table in the first lines"))?;
        let mut line = String::new();
        for _ in 0..layout.skip {
            text.read_line(&mut line)?;
        }
        Ok(Self {
            text,
            splitter: Splitter::new(layout.separator),
            layout,
            fields: Fields::default(),
            line,
            keys: Vec::new(),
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
    ///
    /// # Errors
    /// If no column fits, or several do. The message lists the names that there are.
    pub fn column(&self, name: &str) -> Result<usize, ReadError> {
        let (names, all) = (self.columns(), 0..self.columns().len());
        let is_exact = names.iter().any(|it| it == name);
        let fits = |&at: &usize| names[at] == name || (!is_exact && same_name(&names[at], name));
        let found: Vec<_> = all.clone().filter(fits).collect();
        let count = match found[..] {
            [index] => return Ok(index),
            [] => "no column is",
            _ => "several columns are",
        };
        let (name, all) = (quoted(name), self.list(all));
        let problem = format!("{count} named {name}; the columns are {all}");
        Err(ReadError::new(problem))
    }

    /// These columns' names, for a message.
    pub(crate) fn list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let names = columns.into_iter().map(|at| quoted(&self.columns()[at]));
        names.take(30).collect::<Vec<_>>().join(", ")
    }

    /// The unit in a column's name, or in the row of units.
    pub(crate) fn unit(&self, column: usize) -> Option<Unit> {
        let below = || self.layout.units.get(column)?.parse().ok();
        Unit::in_name(&self.columns()[column]).or_else(below)
    }

    /// The next row, passing over empty rows, `# ` comments and repeats of the header.
    ///
    /// # Errors
    /// If the row has too many cells or an unclosed quote, if one of its `wanted` cells is in a
    /// Windows code page and not ASCII, or if the file is past a size limit.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, ReadError> {
        while self.text.read_line(&mut self.line)? {
            let line = self.text.line;
            if layout::is_decoration(&self.line) && !self.line.contains(self.layout.separator) {
                continue;
            }
            self.split(line)?;
            let (names, width) = (&self.layout.names, self.fields.width());
            let is_repeat =
                self.has_header() && self.fields.iter().eq(names.iter().take(width.max(2)));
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
            let (layout, fields) = (&self.layout, &self.fields);
            let row = Row {
                layout,
                fields,
                line,
            };
            return match self
                .keys
                .iter()
                .find(|&&at| row.text(at).contains('\u{fffd}'))
            {
                Some(&at) => Err(row.error(at, "is not UTF-8; save the file as CSV UTF-8")),
                None => Ok(Some(row)),
            };
        }
        Ok(None)
    }

    /// Splits the line, reading on while a quoted cell is open.
    fn split(&mut self, line: u64) -> Result<(), ReadError> {
        let mut more = String::new();
        while !self.splitter.split(&self.line, &mut self.fields) {
            let is_too_long = self.line.len() > MAX_LINE || self.text.line > line + 200;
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
    /// The line on which the row starts, from 1.
    pub(crate) line: u64,
}

impl Row<'_> {
    /// A cell, without its quotes and the spaces around it. Empty if the row is too short.
    pub fn text(&self, column: usize) -> &str {
        self.fields.get(column)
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

    /// As [`number`](Self::number), with the unit of time that may follow it in the cell.
    pub(crate) fn quantity(&self, column: usize) -> Result<Option<(f64, Option<Unit>)>, ReadError> {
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

    /// An error that names this row's line, the cell and its column, followed by `problem`.
    pub(crate) fn error(&self, column: usize, problem: &str) -> ReadError {
        let name = self.layout.names.get(column).map_or("", String::as_str);
        let (cell, name) = (quoted(self.text(column)), quoted(name));
        ReadError::at(self.line, format!("{cell} in column {name} {problem}"))
    }
}
