//! Rows that are not text, such as Parquet's or a data frame's, as a stream of CSV. They then find
//! their columns and units by the same rules as a file does.

use std::{
    collections::VecDeque,
    io::{self, Read},
};

/// `rows`, of which the first is the header, as CSV. A row is taken only when it is needed.
pub fn to_csv(rows: impl Iterator<Item = io::Result<Vec<String>>>) -> impl Read {
    let pending = VecDeque::new();
    Rows { rows, pending }
}

struct Rows<I> {
    rows: I,
    pending: VecDeque<u8>,
}

impl<I: Iterator<Item = io::Result<Vec<String>>>> Read for Rows<I> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.pending.is_empty()
            && let Some(row) = self.rows.next()
        {
            let cells: Vec<_> = row?.into_iter().map(quote).collect();
            self.pending = (cells.join(",") + "\n").into_bytes().into();
        }
        self.pending.read(out)
    }
}

/// A row stays on one line, so that a line's number in an error gives the row.
fn quote(cell: String) -> String {
    if cell.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) {
        return cell;
    }
    let cell = cell.replace('"', "\"\"").replace(['\n', '\r'], " ");
    format!("\"{cell}\"")
}
