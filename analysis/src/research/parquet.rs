//! A Parquet capture, handed to the table importer a slice at a time so that both formats
//! find their columns and units by the same rules.

use std::{
    io::{self, Cursor, Read, Write},
    panic::{AssertUnwindSafe, catch_unwind},
};

use polars::prelude::{
    AnyValue, ArrowDataType, DataFrame, ParallelStrategy, ParquetReader, PolarsResult, SerReader,
    TimeUnit,
};
use slackline_replay::{
    ReadError,
    import::{self, Capture, Format, Options},
    trace::{MAX_ROWS, TraceError},
};

/// Parquet's index is at its end, so the whole file is held in memory.
const MAX_FILE_BYTES: u64 = 512 << 20;
/// How many cells are decoded at a time.
const SLICE_CELLS: usize = 400_000;

pub(super) fn read(reader: impl Read, options: &Options) -> Result<Capture, ReadError> {
    let mut file = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut file)?;
    if file.len() as u64 > MAX_FILE_BYTES {
        let message = "the Parquet file is over 512 MiB, which is the limit; split it";
        return Err(ReadError::new(message));
    }
    let mut reader = ParquetReader::new(Cursor::new(&file[..]));
    let metadata = guarded(|| reader.get_metadata().cloned())?;
    let schema = guarded(|| reader.schema())?;
    if metadata.num_rows > MAX_ROWS {
        return Err(TraceError::TooManyRows.into());
    }
    let sizes = metadata
        .row_groups
        .iter()
        .map(|group| group.total_byte_size() as u64);
    if sizes.fold(0, u64::saturating_add) > options.max_bytes {
        let limit = options.max_bytes >> 20;
        let message = format!("the file unpacks to more than {limit} MiB, which is the limit");
        return Err(ReadError::new(message));
    }

    let readable = schema
        .iter_values()
        .enumerate()
        .filter(|(_, field)| is_readable(&field.dtype));
    let (columns, names): (Vec<_>, Vec<_>) = readable.map(|(at, f)| (at, quoted(&f.name))).unzip();
    let header = Cursor::new((names.join(",") + "\n").into_bytes());
    let text = AsText {
        file: &file,
        columns,
        next: 0,
        rows: metadata.num_rows,
        pending: header,
    };
    let mut capture = import::read(text, options).map_err(|cause| match cause.line() {
        Some(line) => {
            let row = format!("row {}", line - 1);
            ReadError::new(cause.to_string().replacen(&format!("line {line}"), &row, 1))
        }
        None => cause,
    })?;
    capture.facts.format = Format::Parquet;
    Ok(capture)
}

fn is_readable(kind: &ArrowDataType) -> bool {
    use ArrowDataType::*;
    matches!(
        kind,
        Boolean | Int32 | Int64 | UInt32 | UInt64 | Float32 | Float64 | Timestamp(..) | Utf8View
    ) || matches!(kind, Int8 | Int16 | UInt8 | UInt16 | Utf8 | LargeUtf8)
}

/// polars panics on some damaged files and on types that it was built without.
fn guarded<T>(read: impl FnOnce() -> PolarsResult<T>) -> io::Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "it is damaged, or has a column of an unusual type".into(),
    };
    Err(io::Error::other(format!(
        "the Parquet file cannot be read ({cause}); save it as CSV"
    )))
}

fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('"', "\"\"").replace(['\n', '\r'], " ")
    )
}

struct AsText<'a> {
    file: &'a [u8],
    columns: Vec<usize>,
    next: usize,
    rows: usize,
    pending: Cursor<Vec<u8>>,
}

impl Read for AsText<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.pending.read(out)?;
        if count > 0 || self.next >= self.rows {
            return Ok(count);
        }
        let length = (SLICE_CELLS / self.columns.len().max(1)).max(1);
        let slice = guarded(|| {
            ParquetReader::new(Cursor::new(self.file))
                .read_parallel(ParallelStrategy::None)
                .with_projection(Some(self.columns.clone()))
                .with_slice(Some((self.next, length)))
                .set_rechunk(true)
                .finish()
        })?;
        self.next += length;
        self.pending = Cursor::new(render(&slice)?);
        self.pending.read(out)
    }
}

fn render(slice: &DataFrame) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    let series = slice
        .columns()
        .iter()
        .map(|column| column.as_materialized_series().iter());
    let mut columns: Vec<_> = series.collect();
    for _ in 0..slice.height() {
        for (index, cells) in columns.iter_mut().enumerate() {
            if index > 0 {
                text.push(b',');
            }
            match cells.next().unwrap_or(AnyValue::Null) {
                AnyValue::Null => {}
                AnyValue::Boolean(value) => write!(text, "{value}")?,
                AnyValue::Float32(value) => write!(text, "{value}")?,
                AnyValue::String(value) => {
                    // No name, date or number is longer.
                    text.extend(quoted(&value[..value.floor_char_boundary(80)]).bytes());
                }
                AnyValue::Datetime(value, TimeUnit::Milliseconds, _) => write!(text, "{value} ms")?,
                AnyValue::Datetime(value, TimeUnit::Microseconds, _) => write!(text, "{value} us")?,
                AnyValue::Datetime(value, TimeUnit::Nanoseconds, _) => write!(text, "{value} ns")?,
                other => write!(text, "{}", other.extract::<f64>().unwrap_or(f64::NAN))?,
            }
        }
        text.push(b'\n');
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use polars::prelude::*;
    use slackline_replay::import::{Format, Options};

    use crate::research::load;

    fn file(columns: Vec<Column>) -> Vec<u8> {
        let mut frame = DataFrame::new(columns[0].len(), columns).unwrap();
        let mut bytes = Vec::new();
        ParquetWriter::new(&mut bytes)
            .with_row_group_size(Some(2))
            .finish(&mut frame)
            .unwrap();
        bytes
    }

    #[test]
    fn timestamps_and_nulls_read_as_they_do_in_csv() {
        let stamps = [0, 10_001_000, 20_000_000].map(|ns: i64| 1_750_000_000_000_000_000 + ns);
        let dated = DataType::Datetime(TimeUnit::Nanoseconds, None);
        let bytes = file(vec![
            Column::new("note".into(), ["a,\"b\"", "", "c\nd"]),
            Column::new("time".into(), stamps).cast(&dated).unwrap(),
            Column::new("rtt_ms".into(), [Some(40.1_f32), None, Some(46.5)]),
        ]);
        let read =
            |bytes: &[u8]| load::captures(bytes, &Options::default()).map(|mut all| all.remove(0));
        let (parquet, csv) = (
            read(&bytes).unwrap(),
            read(b"time_ms,rtt_ms\n0,40.1\n10.001,\n20,46.5\n"),
        );
        assert_eq!(
            (parquet.facts.format, parquet.facts.min_ms),
            (Format::Parquet, Some(40.1))
        );
        assert_eq!(parquet.into_trace(), csv.unwrap().into_trace());

        let cut = read(&bytes[..bytes.len() - 20]).unwrap_err().to_string();
        assert!(cut.contains("Parquet file cannot be read"), "{cut}");
    }

    #[test]
    fn a_bad_value_is_named_by_its_row() {
        let times = Column::new("time_ms".into(), [0, 10, 20]);
        let bytes = file(vec![
            times,
            Column::new("delay_ms".into(), [5.0, 6.0, -7.0]),
        ]);
        let message = load::captures(&bytes[..], &Options::default())
            .unwrap_err()
            .to_string();
        assert!(message.starts_with("row 3: "), "{message}");
    }
}
