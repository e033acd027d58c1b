//! The rows of delimited text.

use super::{
    fields::{Fields, Splitter},
    layout::{self, Layout},
    rows::{Cell, Rows},
};
use crate::{
    ReadError,
    error::quoted,
    text::{MAX_LINE, Text},
};

/// Passes over empty rows, `# ` comments and repeats of the header.
pub(super) struct Delimited<'a> {
    text: Text<'a>,
    layout: Layout,
    splitter: Splitter,
    fields: Fields,
    line: String,
    /// The line on which the current row starts, from 1.
    start: u64,
    blanks: u64,
}

impl<'a> Delimited<'a> {
    pub fn new(mut text: Text<'a>, layout: Layout) -> Result<Self, ReadError> {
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
            start: 0,
            blanks: 0,
        })
    }

    /// Splits the line, reading on while a quoted cell is open.
    fn split(&mut self) -> Result<(), ReadError> {
        let mut more = String::new();
        while !self.splitter.split(&self.line, &mut self.fields) {
            let is_too_long = self.line.len() > MAX_LINE || self.text.line > self.start + 200;
            if is_too_long || !self.text.read_line(&mut more)? {
                return Err(self.blame("a quote is opened and never closed".into()));
            }
            self.line.extend(["\n", &more]);
        }
        Ok(())
    }
}

impl Rows for Delimited<'_> {
    fn advance(&mut self) -> Result<bool, ReadError> {
        self.blanks = 0;
        while self.text.read_line(&mut self.line)? {
            self.start = self.text.line;
            if layout::is_decoration(&self.line) && !self.line.contains(self.layout.separator) {
                continue;
            }
            self.split()?;
            let (names, width) = (&self.layout.names, self.fields.width());
            // This is how pandas writes the missing value of a single column.
            let is_quoted_blank = names.len() == 1 && self.line.contains('"');
            if width == 0 && !is_quoted_blank {
                self.blanks += 1;
                continue;
            }
            if self.layout.has_header && self.fields.iter().eq(names.iter().take(width.max(2))) {
                continue;
            }
            if width > names.len() && !self.layout.has_growing_rows {
                return Err(self.blame(format!(
                    "{} has {width} cells, but the table has {} columns; if its numbers have \
                     commas, save it with semicolons or put them in quotes",
                    quoted(&self.line),
                    names.len()
                )));
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn cell(&self, column: usize) -> Cell<'_> {
        Cell::Text(self.fields.get(column))
    }

    fn blame(&self, problem: String) -> ReadError {
        ReadError::at(self.start, problem)
    }

    fn blanks_before(&self) -> u64 {
        self.blanks / if self.layout.is_double_spaced { 2 } else { 1 }
    }
}
