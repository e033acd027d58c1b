//! A Parquet file as a table of typed columns. Only the columns that are read get decoded, a slice
//! of rows at a time.

mod column;

use std::{
    io::{self, Cursor, Read},
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use column::Column;
use polars::prelude::{ArrowField, PolarsResult};
use polars_buffer::Buffer;
use polars_parquet::read::{FileMetadata, infer_schema, read_metadata};
use rayon::prelude::*;
use slackline_replay::{
    ReadError,
    import::{self, Capture, Format, Options},
    table::{Cell, Rows, Table},
    trace::MAX_ROWS,
};

/// Parquet's index is at its end, so the whole file is held in memory.
pub(super) const MAX_FILE_BYTES: u64 = 512 << 20;
/// How many rows are decoded at a time.
const SLICE_ROWS: usize = 1 << 18;

/// A file's limits, and how its cells are given.
pub(crate) struct Reading {
    pub max_file_bytes: u64,
    pub max_unpacked_bytes: u64,
    pub max_rows: usize,
    /// Whether truth values and dates are given as text, in which they can name a group of rows.
    pub spells_labels: bool,
}

pub(super) fn too_large(max_bytes: u64) -> ReadError {
    let limit = max_bytes >> 20;
    ReadError::new(format!(
        "the Parquet file is over {limit} MiB, which is the limit; split it"
    ))
}

pub(super) fn read(reader: impl Read, options: &Options) -> Result<Vec<Capture>, ReadError> {
    let reading = Reading {
        max_file_bytes: MAX_FILE_BYTES,
        max_unpacked_bytes: options.max_bytes,
        max_rows: MAX_ROWS,
        spells_labels: false,
    };
    import::read_table(open(reader, 0, &reading)?, Format::Parquet, options)
}

/// `length` is the file's, or 0 if that is unknown.
pub(crate) fn open(
    reader: impl Read,
    length: u64,
    reading: &Reading,
) -> Result<Table<'static>, ReadError> {
    let (mut file, max_bytes) = (Vec::new(), reading.max_file_bytes);
    if length > max_bytes {
        return Err(too_large(max_bytes));
    }
    file.try_reserve_exact(length as usize)
        .map_err(io::Error::from)?;
    if reader.take(max_bytes + 1).read_to_end(&mut file)? as u64 > max_bytes {
        return Err(too_large(max_bytes));
    }
    let metadata = guarded("", || read_metadata(&mut Cursor::new(&file)))?;
    let groups = || metadata.row_groups.iter();
    let rows = groups()
        .map(|it| it.num_rows())
        .fold(0, usize::saturating_add);
    if rows > reading.max_rows {
        let limit = reading.max_rows;
        let message =
            format!("there are more than {limit} rows, which is the limit; split the file");
        return Err(ReadError::new(message));
    }
    let sizes = groups().map(|it| it.total_byte_size());
    if sizes.fold(0, usize::saturating_add) as u64 > reading.max_unpacked_bytes {
        let limit = reading.max_unpacked_bytes >> 20;
        let message = format!("the file unpacks to more than {limit} MiB, which is the limit");
        return Err(ReadError::new(message));
    }
    let schema = guarded("", || infer_schema(&metadata))?;
    let names = schema.iter_names().map(ToString::to_string).collect();
    let rows = Slices {
        file: file.into(),
        fields: schema.iter_values().cloned().collect(),
        selected: (0..schema.len()).collect(),
        spells_labels: reading.spells_labels,
        metadata,
        group: 0,
        slice: 0..0,
        columns: Vec::new(),
        next: 0,
        number: 0,
    };
    Ok(Table::typed(names, rows))
}

struct Slices {
    file: Buffer<u8>,
    metadata: FileMetadata,
    fields: Vec<ArrowField>,
    selected: Vec<usize>,
    spells_labels: bool,
    /// The row group, and those of its rows that `columns` hold.
    group: usize,
    slice: Range<usize>,
    columns: Vec<Option<Column>>,
    /// The index within the slice of the row after the current one.
    next: usize,
    /// The current row's number in the file, from 1.
    number: usize,
}

impl Slices {
    /// Decodes the next slice. False at the end of the file.
    fn decode(&mut self) -> Result<bool, ReadError> {
        let mut start = self.slice.end;
        let group = loop {
            match self.metadata.row_groups.get(self.group) {
                None => return Ok(false),
                Some(group) if start < group.num_rows() => break group,
                Some(_) => (self.group, start) = (self.group + 1, 0),
            }
        };
        (self.slice, self.next) = (start..group.num_rows().min(start + SLICE_ROWS), 0);
        let (file, slice, selected) = (&self.file, &self.slice, &self.selected);
        let spells_labels = self.spells_labels;
        let decode = |(at, field): (usize, &ArrowField)| {
            let place = format!("column {:?} of ", field.name.as_str());
            let read = || Column::read(file, group, field, slice.clone(), spells_labels);
            selected
                .contains(&at)
                .then(|| guarded(&place, read))
                .transpose()
        };
        let columns: Vec<_> = self.fields.par_iter().enumerate().map(decode).collect();
        self.columns = columns.into_iter().collect::<Result<_, _>>()?;
        Ok(true)
    }
}

impl Rows for Slices {
    fn advance(&mut self) -> Result<bool, ReadError> {
        if self.next == self.slice.len() && !self.decode()? {
            return Ok(false);
        }
        (self.next, self.number) = (self.next + 1, self.number + 1);
        Ok(true)
    }

    fn cell(&self, column: usize) -> Cell<'_> {
        let column = self.columns.get(column).and_then(Option::as_ref);
        column.map_or(Cell::EMPTY, |it| it.cell(self.next - 1))
    }

    fn blame(&self, problem: String) -> ReadError {
        ReadError::new(format!("row {}: {problem}", self.number))
    }

    fn select(&mut self, columns: &[usize]) {
        self.selected = columns.to_vec();
    }
}

/// polars panics on some damaged files.
fn guarded<T>(place: &str, read: impl FnOnce() -> PolarsResult<T>) -> Result<T, ReadError> {
    let cause = match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "it is damaged".into(),
    };
    Err(ReadError::new(format!(
        "{place}the Parquet file cannot be read ({cause}); save it as CSV"
    )))
}

#[cfg(test)]
mod tests;
