//! Some rows of one Parquet column, of any plain type.
//!
//! This goes through polars' Arrow arrays and not its data frames, which need a feature for each
//! short integer, decimal and duration, and each would lengthen every first build.

use std::{io::Cursor, ops::Range};

use chrono::DateTime;
use polars::prelude::{ArrowField, PolarsResult, pf16, polars_bail, polars_ensure};
use polars_arrow::{
    array::{
        Array, BinaryViewArray, BooleanArray, FixedSizeBinaryArray, PrimitiveArray, Utf8ViewArray,
    },
    datatypes::{ArrowDataType, TimeUnit},
    types::{NativeType, i256},
};
use polars_buffer::Buffer;
use polars_parquet::parquet::page::CompressedPage;
use polars_parquet::read::{
    BasicDecompressor, Filter, PageReader, RowGroupMetadata, column_iter_to_arrays,
};
use slackline_replay::table::{Cell, Unit};

const MAX_PAGE_BYTES: usize = 256 << 20;

pub(super) enum Column {
    Texts(Utf8ViewArray),
    /// Bytes, such as UUIDs, spelled as text.
    Spelled(Vec<String>),
    Values(Box<dyn Fn(usize) -> Cell<'static> + Send>),
}

impl Column {
    pub fn read(
        file: &Buffer<u8>,
        group: &RowGroupMetadata,
        field: &ArrowField,
        rows: Range<usize>,
        spells_labels: bool,
    ) -> PolarsResult<Self> {
        let kind = match field.dtype.to_storage() {
            ArrowDataType::Dictionary(_, values, _) => (**values).clone(),
            ArrowDataType::LargeBinary => ArrowDataType::BinaryView,
            ArrowDataType::Interval(_) => ArrowDataType::FixedSizeBinary(12),
            kind => kind.clone(),
        };
        polars_ensure!(!kind.is_nested(), ComputeError: "it holds lists or records");
        let Some(chunk) = group
            .columns_under_root_iter(&field.name)
            .and_then(|mut it| it.next())
        else {
            polars_bail!(ComputeError: "it is missing from a row group");
        };
        let Range { start, end } = chunk.byte_range();
        polars_ensure!(start <= end && end <= file.len() as u64, ComputeError: "it is cut short");
        let bytes = file.clone().sliced(start as usize..end as usize);
        let pages = || PageReader::new(Cursor::new(bytes.clone()), chunk, Vec::new(), file.len());
        // polars allocates what a page's header asks for, and a failure of that cannot be caught.
        for page in pages() {
            if let CompressedPage::Data(page) = page? {
                polars_ensure!(page.num_values() <= group.num_rows(), ComputeError: "it is damaged");
                polars_ensure!(page.uncompressed_size() <= MAX_PAGE_BYTES, ComputeError: "a page is over 256 MiB, which is the limit");
            }
        }
        let (arrays, _) = column_iter_to_arrays(
            vec![BasicDecompressor::new(pages(), Vec::new())],
            vec![&chunk.descriptor().descriptor.primitive_type],
            ArrowField::new(field.name.clone(), kind.clone(), field.is_nullable),
            Some(Filter::Range(rows.clone())),
        )?;
        let arrays = Vec::from_iter(arrays.iter().map(|it| &**it));
        let array = polars_arrow::compute::concatenate::concatenate(&arrays)?;
        polars_ensure!(array.len() == rows.len(), ComputeError: "it has too few rows");
        match Self::of(&*array, field.dtype.to_storage()).or_else(|| Self::of(&*array, &kind)) {
            Some(column) if spells_labels => Ok(column.spell_labels(&kind, rows.len())),
            Some(column) => Ok(column),
            None => {
                polars_bail!(ComputeError: "its type, {kind:?}, is neither text, a number nor a time")
            }
        }
    }

    fn of(array: &dyn Array, kind: &ArrowDataType) -> Option<Self> {
        use ArrowDataType as Type;
        let any = array.as_any();
        match *kind {
            Type::Null => Some(Self::Values(Box::new(|_| Cell::EMPTY))),
            Type::Boolean => {
                let array = any.downcast_ref::<BooleanArray>()?.clone();
                let cell = move |row| array.get(row).map(|it| Cell::Integer(it.into()));
                Some(Self::Values(Box::new(move |row| {
                    cell(row).unwrap_or(Cell::EMPTY)
                })))
            }
            Type::Int8 => integers::<i8>(array),
            Type::Int16 => integers::<i16>(array),
            Type::Int32 => integers::<i32>(array),
            Type::Int64 => integers::<i64>(array),
            Type::UInt8 => integers::<u8>(array),
            Type::UInt16 => integers::<u16>(array),
            Type::UInt32 => integers::<u32>(array),
            Type::UInt64 => integers::<u64>(array),
            Type::Int128 | Type::Decimal(_, 0) => integers::<i128>(array),
            Type::Float16 => values(array, |it: pf16| Cell::single(it.into())),
            Type::Float32 => values(array, Cell::single),
            Type::Float64 => values(array, Cell::Number),
            Type::Decimal(_, scale) => values(array, move |it: i128| decimal(it as f64, scale)),
            Type::Decimal256(_, scale) => {
                values(array, move |it: i256| decimal(it.0.as_f64(), scale))
            }
            Type::Timestamp(unit, _) | Type::Duration(unit) | Type::Time64(unit) => {
                values(array, move |it: i64| time(it as f64, unit))
            }
            Type::Time32(unit) => values(array, move |it: i32| time(it.into(), unit)),
            Type::Date32 => values(array, |it: i32| {
                time(f64::from(it) * 86_400.0, TimeUnit::Second)
            }),
            Type::Date64 => values(array, |it: i64| time(it as f64, TimeUnit::Millisecond)),
            Type::Interval(_) => {
                let cells = any.downcast_ref::<FixedSizeBinaryArray>()?.iter();
                let all = Vec::from_iter(cells.map(|it| it.map_or(Cell::EMPTY, interval)));
                Some(Self::Values(Box::new(move |row| all[row])))
            }
            Type::Utf8View => any.downcast_ref().cloned().map(Self::Texts),
            Type::BinaryView => Some(spelled(any.downcast_ref::<BinaryViewArray>()?.iter())),
            Type::FixedSizeBinary(_) => {
                Some(spelled(any.downcast_ref::<FixedSizeBinaryArray>()?.iter()))
            }
            _ => None,
        }
    }

    /// Turns a column of truth values or dates into text.
    fn spell_labels(self, kind: &ArrowDataType, rows: usize) -> Self {
        use ArrowDataType::{Boolean, Date32, Date64, Timestamp};
        if !matches!(kind, Boolean | Date32 | Date64 | Timestamp(..)) {
            return self;
        }
        let spell = |row| match self.cell(row) {
            Cell::Integer(bit) => Some((bit == 1).to_string()),
            Cell::Time(count, unit) => {
                let time = DateTime::from_timestamp_micros((unit.to_ms(count) * 1e3) as i64)?;
                Some(time.naive_utc().to_string().replace(" 00:00:00", ""))
            }
            _ => None,
        };
        Self::Spelled(
            (0..rows)
                .map(|row| spell(row).unwrap_or_default())
                .collect(),
        )
    }

    pub fn cell(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Texts(texts) => Cell::Text(texts.get(row).unwrap_or("").trim()),
            Self::Spelled(texts) => Cell::Text(&texts[row]),
            Self::Values(cell) => cell(row),
        }
    }
}

fn values<T: NativeType>(
    array: &dyn Array,
    cell: impl Fn(T) -> Cell<'static> + Send + 'static,
) -> Option<Column> {
    let array = array.as_any().downcast_ref::<PrimitiveArray<T>>()?;
    let values = Vec::from_iter(array.iter().map(Option::<&T>::copied));
    Some(Column::Values(Box::new(move |row| {
        values[row].map_or(Cell::EMPTY, &cell)
    })))
}

fn integers<T: NativeType + Into<i128>>(array: &dyn Array) -> Option<Column> {
    values(array, |it: T| Cell::Integer(it.into()))
}

fn decimal(digits: f64, scale: usize) -> Cell<'static> {
    Cell::Number(digits / 10_f64.powi(scale as i32))
}

fn time(count: f64, unit: TimeUnit) -> Cell<'static> {
    let unit = match unit {
        TimeUnit::Second => Unit::Seconds,
        TimeUnit::Millisecond => Unit::Milliseconds,
        TimeUnit::Microsecond => Unit::Microseconds,
        TimeUnit::Nanosecond => Unit::Nanoseconds,
    };
    Cell::Time(count, unit)
}

/// DuckDB's durations: counts of months, days and milliseconds.
fn interval(bytes: &[u8]) -> Cell<'static> {
    let counts = bytes
        .as_chunks()
        .0
        .iter()
        .map(|it| f64::from(u32::from_le_bytes(*it)));
    let parts = counts.zip([30.0 * 86_400e3, 86_400e3, 1.0]);
    Cell::Time(
        parts.map(|(count, ms)| count * ms).sum(),
        Unit::Milliseconds,
    )
}

fn spelled<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>) -> Column {
    let spell = |bytes: &[u8]| {
        // No name or number is longer, and one long value may stand in every row.
        let bytes = &bytes[..bytes.len().min(128)];
        let hex = |_| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        str::from_utf8(bytes).map_or_else(hex, str::to_owned)
    };
    Column::Spelled(cells.map(|cell| spell(cell.unwrap_or_default())).collect())
}
