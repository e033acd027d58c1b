//! A file, or columns from Python. Columns go to the table importer as text, a row at a time,
//! so that arrays and files are read by the same rules.

use std::{
    io::Read,
    iter,
    path::{Path, PathBuf},
};

use pyo3::{prelude::*, pybacked::PyBackedBytes};
use slackline_analysis::research::load::{self, LoadError};
use slackline_replay::{
    ReadError,
    import::{self, Capture, Format, FrameTimes, Options},
    table::{Decimal, to_csv},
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
        read: impl FnOnce(Box<dyn Read + 'a>, &Options) -> Result<T, ReadError>,
    ) -> Result<T, LoadError> {
        let mut options = options.clone();
        options.decimal = Some(Decimal::Point);
        let header = columns.iter().map(|column| column.name.clone()).collect();
        let row = |index| match Vec::from_iter(columns.iter().map(|it| it.cell(index))) {
            // An empty line would be skipped, and every later packet sent an interval too early.
            cells if cells == [""] => vec!["lost".to_owned()],
            cells => cells,
        };
        let rows = (0..columns.iter().map(Column::len).min().unwrap_or(0)).map(row);
        let text = to_csv(iter::once(header).chain(rows).map(Ok));
        read(Box::new(text), &options).map_err(|cause| {
            let cause = match self.is_parquet {
                true => cause.by_row("row", 1),
                false => cause.by_row("index", 0),
            };
            LoadError::Read(self.place.display().to_string(), cause)
        })
    }
}

impl Column {
    fn len(&self) -> usize {
        match &self.cells {
            Cells::Numbers(bytes) => bytes.len() / 8,
            Cells::Texts(texts) => texts.len(),
        }
    }

    fn cell(&self, row: usize) -> String {
        match &self.cells {
            Cells::Texts(texts) => texts[row].clone(),
            Cells::Numbers(bytes) => match f64::from_ne_bytes(bytes.as_chunks().0[row]) {
                value if value.is_nan() => String::new(),
                value if self.is_single => format!("{}{}", value as f32, self.unit),
                value => format!("{value}{}", self.unit),
            },
        }
    }
}
