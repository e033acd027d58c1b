//! Tables, read a row at a time: typed columns, or delimited text as people really save it.
//!
//! Text may be gzipped; in UTF-8, UTF-16 or a Windows code page; separated by commas,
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

mod amounts;
mod delimited;
mod fields;
mod instant;
mod layout;
mod number;
mod row;
mod rows;
mod timestamp;
mod unit;

use std::io::Read;

pub use amounts::Amounts;
use delimited::Delimited;
pub use instant::DateOrder;
use layout::Layout;
pub use number::Decimal;
pub use row::Row;
pub(crate) use row::is_rounded;
pub use rows::{Cell, Rows};
pub(crate) use timestamp::Timestamps;
pub(crate) use unit::words;
pub use unit::{Unit, same_name};

use crate::{
    ReadError,
    error::quoted,
    text::{MAX_BYTES, Text},
};

/// How many lines decide the layout.
const SAMPLE_LINES: usize = 400;

/// An open table.
pub struct Table<'a> {
    layout: Layout,
    rows: Box<dyn Rows + 'a>,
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
        text: Text<'a>,
        is_header: &dyn Fn(&[&str]) -> bool,
    ) -> Result<Self, ReadError> {
        let layout = Layout::detect(&text.head_lines(SAMPLE_LINES), is_header);
        let layout = layout.ok_or(ReadError::new("there is no table in the first lines"))?;
        Ok(Self {
            rows: Box::new(Delimited::new(text, layout.clone())?),
            layout,
            keys: Vec::new(),
        })
    }

    /// A table of columns that have types, such as Parquet's or a data frame's. Its columns are
    /// found, and its text is read, by the same rules as a file's.
    pub fn typed(names: Vec<String>, rows: impl Rows + 'a) -> Self {
        Self {
            layout: Layout::of_names(names),
            rows: Box::new(rows),
            keys: Vec::new(),
        }
    }

    /// Promises to ask only for these columns, so that the others need not be decoded.
    pub fn select(&mut self, columns: &[usize]) {
        self.rows.select(columns);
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
        if !self.rows.advance()? {
            return Ok(None);
        }
        let (layout, rows) = (&self.layout, &*self.rows);
        let row = Row { layout, rows };
        let is_garbled = |at: &&usize| row.text(**at).contains('\u{fffd}');
        match self.keys.iter().find(is_garbled) {
            Some(&at) => Err(row.error(at, "is not UTF-8; save the file as CSV UTF-8")),
            None => Ok(Some(row)),
        }
    }
}
