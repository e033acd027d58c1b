//! Lines to cells. The `csv` crate is fed one record at a time, because it has no limit on a
//! record's size and its line numbers leave out empty lines.

use std::io::{Cursor, SeekFrom};

/// The cells of a record, trimmed and unquoted.
#[derive(Debug, Default)]
pub(super) struct Fields(csv::StringRecord);

impl Fields {
    /// Empty past the last cell.
    pub fn get(&self, index: usize) -> &str {
        self.0.get(index).unwrap_or("").trim_matches(is_blank)
    }

    /// The cells up to the last that is not empty.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|index| self.get(index))
    }

    /// The number of cells, empty ones included.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The number of cells up to the last that is not empty.
    pub fn width(&self) -> usize {
        let last = (0..self.len()).rfind(|&index| !self.get(index).is_empty());
        last.map_or(0, |last| last + 1)
    }
}

pub(super) struct Splitter {
    /// A space stands for any run of spaces and tabs.
    separator: char,
    reader: csv::Reader<Cursor<Vec<u8>>>,
}

impl Splitter {
    pub fn new(separator: char) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator as u8).has_headers(false);
        let reader = builder.flexible(true).from_reader(Cursor::default());
        Self { separator, reader }
    }

    /// Splits `line` into `fields`. False if it ends inside quotes.
    pub fn split(&mut self, line: &str, fields: &mut Fields) -> bool {
        let input = self.reader.get_mut().get_mut();
        input.clear();
        if self.separator == ' ' {
            input.extend(
                Vec::from_iter(line.split_ascii_whitespace())
                    .join(" ")
                    .bytes(),
            );
        } else if line.contains('"') {
            // `csv` takes a quote as one only directly after the separator.
            for piece in line.split_inclusive(self.separator) {
                let bare = piece.trim_start_matches(is_blank);
                input.extend(if bare.starts_with('"') { bare } else { piece }.bytes());
            }
        } else {
            input.extend(line.as_bytes());
        }
        // A record ends at the first of these, and only an open quote swallows the second.
        input.extend(b"\n\n");
        let length = input.len() as u64;
        let found = (self.reader)
            .seek_raw(SeekFrom::Start(0), csv::Position::new())
            .and_then(|()| self.reader.read_record(&mut fields.0));
        found.is_ok_and(|found| !found || self.reader.position().byte() < length)
    }
}

/// White space, and the invisible characters that joined files and padded exports leave.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\0' | '\u{1a}')
}
