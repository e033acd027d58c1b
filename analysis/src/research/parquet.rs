//! A Parquet capture, passed to the table importer a slice at a time so that both formats
//! find their columns and units by the same rules.

use std::{
    io::{self, Cursor, Read},
    iter,
    panic::{AssertUnwindSafe, catch_unwind},
};

use polars::prelude::{
    AnyValue, ArrowDataType, DataFrame, ParallelStrategy, ParquetReader, PolarsResult, SerReader,
};
use slackline_replay::{
    ReadError,
    import::{self, Capture, Format, Options},
    table::to_csv,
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
    let sizes = metadata.row_groups.iter().map(|it| it.total_byte_size());
    if sizes.fold(0, usize::saturating_add) as u64 > options.max_bytes {
        let limit = options.max_bytes >> 20;
        let message = format!("the file unpacks to more than {limit} MiB, which is the limit");
        return Err(ReadError::new(message));
    }

    let fields = schema.iter_values().enumerate();
    let readable = fields.filter(|(_, field)| is_readable(&field.dtype));
    let (columns, names): (Vec<_>, _) = readable.map(|(at, it)| (at, it.name.to_string())).unzip();
    let length = (SLICE_CELLS / columns.len().max(1)).max(1);
    let slice = |first| {
        let reader = ParquetReader::new(Cursor::new(&file[..]))
            .read_parallel(ParallelStrategy::None)
            .with_projection(Some(columns.clone()))
            .with_slice(Some((first, length)))
            .set_rechunk(true);
        guarded(|| reader.finish()).map_or_else(|cause| vec![Err(cause)], |slice| rows(&slice))
    };
    let rows = (0..metadata.num_rows).step_by(length).flat_map(slice);
    let text = to_csv(iter::once(Ok(names)).chain(rows));
    let mut capture = import::read(text, options).map_err(|cause| cause.by_row("row", 1))?;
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

fn rows(slice: &DataFrame) -> Vec<io::Result<Vec<String>>> {
    let columns = slice.columns().iter();
    let mut columns = Vec::from_iter(columns.map(|it| it.as_materialized_series().iter()));
    let row = |_| {
        Ok(columns
            .iter_mut()
            .flat_map(|it| it.next())
            .map(cell)
            .collect())
    };
    (0..slice.height()).map(row).collect()
}

fn cell(value: AnyValue) -> String {
    match value {
        AnyValue::Null => String::new(),
        AnyValue::Boolean(value) => value.to_string(),
        AnyValue::Float32(value) => value.to_string(),
        // No name, date or number is longer.
        AnyValue::String(value) => value[..value.floor_char_boundary(80)].into(),
        AnyValue::Datetime(value, unit, _) => format!("{value} {unit}"),
        other => other.extract::<f64>().unwrap_or(f64::NAN).to_string(),
    }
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
