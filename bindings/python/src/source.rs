//! A file, or columns from Python. Columns go to the table importer with their types, so that
//! arrays and files are read by the same rules.

use std::path::{Path, PathBuf};

use pyo3::{prelude::*, pybacked::PyBackedBytes};
use slackline_analysis::research::load::{self, LoadError};
use slackline_replay::{
    ReadError,
    import::{self, Capture, Format, FrameTimes, Options},
    table::{Cell, Rows, Table, Unit},
};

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
    /// For numbers, NumPy's code for their type: `d` for doubles, `f` for singles held in doubles,
    /// `q` and `Q` for signed and unsigned integers, and `m` for nanoseconds held in doubles.
    code: char,
}

#[derive(FromPyObject)]
enum Cells {
    /// Eight bytes each, in the machine's order; NaN is a missing value.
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
        let format = if self.is_parquet {
            Format::Parquet
        } else {
            Format::Table
        };
        match self.table() {
            None => load::captures_in(&self.place, options),
            Some(table) => import::read_table(table, format, options).map_err(|it| self.refuse(it)),
        }
    }

    pub fn frames(&self, options: &Options) -> Result<FrameTimes, LoadError> {
        match self.table() {
            None => load::frames(&self.place, options),
            Some(table) => import::read_frame_table(table, options).map_err(|it| self.refuse(it)),
        }
    }

    fn table(&self) -> Option<Table<'_>> {
        let columns = self.columns.as_ref()?;
        let rows = Cursor {
            columns,
            length: columns.iter().map(Column::len).min().unwrap_or(0),
            passed: 0,
            is_parquet: self.is_parquet,
        };
        let names = columns.iter().map(|column| column.name.clone()).collect();
        Some(Table::typed(names, rows))
    }

    fn refuse(&self, cause: ReadError) -> LoadError {
        LoadError::Read(self.place.display().to_string(), cause)
    }
}

impl Column {
    fn len(&self) -> usize {
        match &self.cells {
            Cells::Numbers(bytes) => bytes.len() / 8,
            Cells::Texts(texts) => texts.len(),
        }
    }

    fn cell(&self, row: usize) -> Cell<'_> {
        let bytes = match &self.cells {
            Cells::Texts(texts) => return Cell::Text(texts[row].trim()),
            Cells::Numbers(bytes) => bytes.as_chunks().0[row],
        };
        match self.code {
            'q' => Cell::Integer(i64::from_ne_bytes(bytes).into()),
            'Q' => Cell::Integer(u64::from_ne_bytes(bytes).into()),
            'm' => Cell::Time(f64::from_ne_bytes(bytes), Unit::Nanoseconds),
            'f' => Cell::single(f64::from_ne_bytes(bytes) as f32),
            _ => Cell::Number(f64::from_ne_bytes(bytes)),
        }
    }
}

struct Cursor<'a> {
    columns: &'a [Column],
    length: usize,
    /// The rows up to and including the current one.
    passed: usize,
    is_parquet: bool,
}

impl Rows for Cursor<'_> {
    fn advance(&mut self) -> Result<bool, ReadError> {
        self.passed += 1;
        Ok(self.passed <= self.length)
    }

    fn cell(&self, column: usize) -> Cell<'_> {
        let column = self.columns.get(column);
        column.map_or(Cell::EMPTY, |it| it.cell(self.passed - 1))
    }

    fn blame(&self, problem: String) -> ReadError {
        ReadError::new(match self.is_parquet {
            true => format!("row {}: {problem}", self.passed),
            false => format!("index {}: {problem}", self.passed - 1),
        })
    }
}
