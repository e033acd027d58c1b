//! Aligned columns for a terminal.

use std::fmt;

/// `text` without control characters. Names come from players' rows and users' files, and must
/// not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Rows of cells, which print in aligned columns.
#[derive(Clone, Debug)]
pub struct Grid {
    labels: usize,
    rows: Vec<Vec<String>>,
}

impl Grid {
    /// The first `labels` columns are set to the left, and the others to the right.
    pub fn from_rows(rows: &[Vec<String>], labels: usize) -> Self {
        let rows = rows.to_vec();
        Self { labels, rows }
    }

    /// A header alone.
    pub fn new(labels: &[&str], figures: &[&str]) -> Self {
        let header = labels.iter().chain(figures).map(|name| (*name).to_owned());
        Self::from_rows(&[header.collect()], labels.len())
    }

    /// Adds a row.
    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = |at: usize| self.rows.iter().filter_map(move |row| row.get(at));
        let width = |at| column(at).map(|cell| cell.chars().count()).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        let pad = |(at, cell): (usize, &String)| match at < self.labels {
            true => format!("{cell:<0$}", widths[at]),
            false => format!("{cell:>0$}", widths[at]),
        };
        for row in &self.rows {
            let cells: Vec<_> = row.iter().enumerate().map(pad).collect();
            writeln!(f, "{}", printable(&cells.join("  ")).trim_end())?;
        }
        Ok(())
    }
}
