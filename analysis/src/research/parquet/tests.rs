use polars::prelude::*;
use polars_arrow::{
    array::{PrimitiveArray, Utf8ViewArray},
    types::NativeType,
};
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

/// Writes Arrow arrays as they are, since data frames here are built without most of their types.
fn typed_file(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    use polars_parquet::write::{self, CompressionOptions, Encoding, FileWriter, RowGroupIterator};

    let field = |(name, array): &(&str, ArrayRef)| {
        ArrowField::new((*name).into(), array.dtype().clone(), true)
    };
    let schema = ArrowSchema::from_iter(columns.iter().map(field));
    let options = write::WriteOptions {
        statistics: StatisticsOptions::empty(),
        version: write::Version::V1,
        compression: CompressionOptions::Snappy,
        data_page_size: None,
    };
    let (length, encodings) = (
        columns[0].1.len(),
        vec![vec![Encoding::Plain]; columns.len()],
    );
    let arrays = columns.into_iter().map(|it| it.1).collect();
    let batch =
        polars_arrow::record_batch::RecordBatchT::try_new(length, schema.clone().into(), arrays);
    let groups = RowGroupIterator::try_new([batch].into_iter(), &schema, options, encodings.into());
    let mut writer = FileWriter::try_new(Vec::new(), schema, options).unwrap();
    for group in groups.unwrap() {
        writer.write(length as u64, group.unwrap()).unwrap();
    }
    writer.end(None).unwrap();
    writer.into_inner()
}

fn array<T: NativeType>(values: [T; 3], kind: ArrowDataType) -> ArrayRef {
    PrimitiveArray::from_slice(values).to(kind).boxed()
}

#[test]
fn every_type_of_number_and_time_reads_alike() {
    use ArrowDataType::*;
    use polars_arrow::datatypes::TimeUnit::*;

    let plain = || array([20.0, 30.0, 50.0], Float64);
    let read = |time, delay| {
        let extra = array([1_u8, 2, 3], UInt8);
        let bytes = typed_file(vec![
            ("flags", extra),
            ("time_ms", time),
            ("delay_ms", delay),
        ]);
        let mut captures = load::captures(&bytes[..], &Options::default()).unwrap();
        captures.remove(0).into_trace().unwrap()
    };
    let wanted = read(plain(), plain());
    assert_eq!(wanted.row(2).1.map(|it| it.ms()), Some(50.0));
    for column in [
        array([20_u8, 30, 50], UInt8),
        array([20_i8, 30, 50], Int8),
        array([20_u16, 30, 50], UInt16),
        array([20_i16, 30, 50], Int16),
        array([20_u64, 30, 50], UInt64),
        array([20_f32, 30.0, 50.0].map(pf16::from), Float16),
        array([2000_i128, 3000, 5000], Decimal(6, 2)),
        array([20_000_i128, 30_000, 50_000], Decimal(30, 3)),
        array([20_000_i64, 30_000, 50_000], Duration(Microsecond)),
        array([20_000_000_i64, 30_000_000, 50_000_000], Time64(Nanosecond)),
        array([20_i32, 30, 50], Time32(Millisecond)),
        Utf8ViewArray::from_slice_values(["20", "0.03 s", "50"]).boxed(),
    ] {
        assert_eq!(
            read(column.clone(), column.clone()),
            wanted,
            "{:?}",
            column.dtype()
        );
    }
}

#[test]
fn ids_that_a_double_cannot_tell_apart_name_different_links() {
    let id = 76_561_198_000_000_001_u64;
    let bytes = typed_file(vec![
        ("player", array([id, id + 1, id], ArrowDataType::UInt64)),
        ("sequence", array([65_534_u16, 9, 1], ArrowDataType::UInt16)),
        ("send_ms", array([0, 500, 30], ArrowDataType::Int32)),
        (
            "arrival_ms",
            array([7000, 7001, 7034], ArrowDataType::Int32),
        ),
    ]);
    let captures = load::captures(&bytes[..], &Options::default()).unwrap();
    let found = Vec::from_iter(
        captures
            .into_iter()
            .map(|it| (it.link.unwrap(), it.facts.lost)),
    );
    assert_eq!(found, [(id.to_string(), 2), ((id + 1).to_string(), 0)]);
}

#[test]
fn a_null_in_a_single_column_is_a_loss_in_whichever_slice() {
    let count = super::SLICE_ROWS + 100;
    let delays = (0..count).map(|row| (row % 10 != 5).then_some(row as f64 / 1e3));
    let bytes = typed_file(vec![(
        "delay_ms",
        PrimitiveArray::from_iter(delays).boxed(),
    )]);
    let options = Options {
        interval_ms: Some(10.0),
        ..Options::default()
    };
    let facts = load::captures(&bytes[..], &options)
        .unwrap()
        .remove(0)
        .facts;
    let last = (count - 1) as f64;
    assert_eq!(facts.lost as usize, (count + 4) / 10);
    assert_eq!(
        (facts.duration_ms, facts.max_ms),
        (last * 10.0, Some(last / 1e3))
    );
}

#[test]
fn a_page_that_claims_a_negative_count_is_refused_and_not_allocated() {
    let column = || array([20.0, 30.0, 50.0], ArrowDataType::Float64);
    let mut bytes = typed_file(vec![("time_ms", column()), ("delay_ms", column())]);
    // In Thrift's compact form: the data page's own header, then its count of 3, in zigzag.
    let count = bytes
        .windows(3)
        .position(|it| it == [0x2c, 0x15, 6])
        .unwrap()
        + 2;
    bytes[count] = 127;
    let error = load::captures(&bytes[..], &Options::default()).unwrap_err();
    assert!(error.to_string().contains("damaged"), "{error}");
}
