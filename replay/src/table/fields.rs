//! One record's cells. The `csv` crate has no limit on a record's size, and takes neither runs
//! of spaces as a separator nor a quote after a space, so this splits lines itself.

use std::ops::Range;

/// The cells of a record, trimmed and unquoted.
#[derive(Debug, Default, Clone)]
pub(super) struct Fields {
    text: String,
    cells: Vec<Range<usize>>,
}

impl Fields {
    /// Splits `line` at `separator`, where a space stands for any run of white space.
    /// Returns false if the line ends inside quotes.
    pub(super) fn split(&mut self, line: &str, separator: char) -> bool {
        self.text.clear();
        self.cells.clear();
        let spaced = separator == ' ';
        let is_separator = |c: char| c == separator || (spaced && c == '\t');
        let is_padding = |c: char| is_blank(c) && (spaced || c != separator);
        let mut rest = if spaced { line.trim_end() } else { line };
        loop {
            let start = self.text.len();
            rest = rest.trim_start_matches(is_padding);
            if let Some(mut inside) = rest.strip_prefix('"') {
                loop {
                    let Some((piece, after)) = inside.split_once('"') else {
                        return false;
                    };
                    self.text.push_str(piece);
                    rest = after;
                    let Some(more) = after.strip_prefix('"') else {
                        break;
                    };
                    self.text.push('"');
                    inside = more;
                }
            }
            let end = rest.find(is_separator);
            self.text.push_str(&rest[..end.unwrap_or(rest.len())]);
            let cell = self.text[start..].trim_end_matches(is_blank);
            let stop = start + cell.len();
            self.cells
                .push(stop - cell.trim_start_matches(is_blank).len()..stop);
            match end {
                Some(end) => rest = &rest[end + 1..],
                None => return true,
            }
        }
    }

    /// Empty past the last cell.
    pub(super) fn get(&self, index: usize) -> &str {
        self.cells
            .get(index)
            .map_or("", |cell| &self.text[cell.clone()])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|index| self.get(index))
    }

    /// The number of cells, empty ones included.
    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    /// The number of cells up to the last that is not empty.
    pub(super) fn width(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1)
    }
}

/// White space, and the invisible characters that joined files and padded exports leave.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\0' | '\u{1a}')
}
