//! A file, or columns from Python. Columns go to the table importer as text, a few rows at a time,
//! so that arrays and files are read by the same rules.

use std::{
    io::{self, Cursor, Read, Write},
    path::{Path, PathBuf},
};

use pyo3::{prelude::*, pybacked::PyBackedBytes};
use slackline_analysis::research::load::{self, LoadError};
use slackline_replay::{
    ReadError,
    import::{self, Capture, Format, FrameTimes, Options},
    table::Decimal,
};

const ROWS_AT_A_TIME: usize = 4096;

#[derive(FromPyObject)]
pub struct Source {
    /// The file, or the columns' name.
    place: PathBuf,
    columns: Option<Vec<Column>>,
    is_parquet: bool,
}

#[derive(FromPyObject)]
struct Column {
    name: String,
    cells: Cells,
    /// Written after each number.
    unit: String,
    /// Whether the numbers had single precision, and so are written with its few digits.
    is_single: bool,
}

#[derive(FromPyObject)]
enum Cells {
    /// Doubles in the machine's byte order; NaN is an empty cell.
    Numbers(PyBackedBytes),
    Texts(Vec<String>),
}

impl AsRef<Path> for Source {
    fn as_ref(&self) -> &Path {
        &self.place
    }
}

impl Source {
    pub fn name(&self) -> String {
        load::file_name(&self.place)
    }

    pub fn captures(&self, options: &Options) -> Result<Vec<Capture>, LoadError> {
        let Some(columns) = &self.columns else {
            return load::captures_in(&self.place, options);
        };
        let mut capture = self.read(columns, options, import::read)?;
        if self.is_parquet {
            capture.facts.format = Format::Parquet;
        }
        Ok(vec![capture])
    }

    pub fn frames(&self, options: &Options) -> Result<FrameTimes, LoadError> {
        match &self.columns {
            None => load::frames(&self.place, options),
            Some(columns) => self.read(columns, options, import::read_frames),
        }
    }

    fn read<'a, T>(
        &self,
        columns: &'a [Column],
        options: &Options,
        read: impl FnOnce(AsText<'a>, &Options) -> Result<T, ReadError>,
    ) -> Result<T, LoadError> {
        let mut options = options.clone();
        options.decimal = Some(Decimal::Point);
        let names: Vec<_> = columns.iter().map(|column| quoted(&column.name)).collect();
        let text = AsText {
            columns,
            next: 0,
            pending: Cursor::new((names.join(",") + "\n").into_bytes()),
        };
        read(text, &options).map_err(|cause| {
            let place = match cause.line() {
                Some(line @ 2..) if self.is_parquet => format!("row {}", line - 1),
                Some(line @ 2..) => format!("index {}", line - 2),
                _ => "the header".into(),
            };
            let line = format!("line {}", cause.line().unwrap_or(0));
            let problem = cause.to_string().replacen(&line, &place, 1);
            LoadError::new(self.place.display(), problem)
        })
    }
}

fn quoted(text: &str) -> String {
    let text = text.replace('"', "\"\"").replace(['\n', '\r'], " ");
    format!("\"{text}\"")
}

impl Column {
    fn len(&self) -> usize {
        match &self.cells {
            Cells::Numbers(bytes) => bytes.len() / 8,
            Cells::Texts(texts) => texts.len(),
        }
    }

    fn write(&self, row: usize, out: &mut Vec<u8>) -> io::Result<()> {
        match &self.cells {
            Cells::Texts(texts) if texts[row].is_empty() => Ok(()),
            Cells::Texts(texts) => out.write_all(quoted(&texts[row]).as_bytes()),
            Cells::Numbers(bytes) => match f64::from_ne_bytes(bytes.as_chunks().0[row]) {
                value if value.is_nan() => Ok(()),
                value if self.is_single => write!(out, "{}{}", value as f32, self.unit),
                value => write!(out, "{value}{}", self.unit),
            },
        }
    }
}

struct AsText<'a> {
    columns: &'a [Column],
    next: usize,
    pending: Cursor<Vec<u8>>,
}

impl Read for AsText<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.pending.read(out)?;
        if count > 0 || out.is_empty() {
            return Ok(count);
        }
        let rows = self.columns.iter().map(Column::len).min().unwrap_or(0);
        let end = rows.min(self.next + ROWS_AT_A_TIME);
        let mut text = Vec::new();
        for row in self.next..end {
            let start = text.len();
            for (at, column) in self.columns.iter().enumerate() {
                if at > 0 {
                    text.push(b',');
                }
                column.write(row, &mut text)?;
            }
            // An empty line would be skipped, and every later packet sent an interval too early.
            if text.len() == start {
                text.extend(b"lost");
            }
            text.push(b'\n');
        }
        self.next = end;
        self.pending = Cursor::new(text);
        self.pending.read(out)
    }
}
