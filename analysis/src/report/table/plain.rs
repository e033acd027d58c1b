//! Reads Parquet's short integers, categories and decimals as the plain types that store them.
//!
//! polars has a feature for each of these, and each would lengthen every first build.

use std::{io::Cursor, sync::Arc};

use polars::prelude::{
    ArrowDataType, Column, DataType, IntoSeries, ParquetReader, PolarsResult, SerReader, Series,
    StringChunked,
};
use polars_parquet::read::{
    FileMetadata, infer_schema,
    schema::{ParquetType, SchemaDescriptor},
};

pub(super) struct Plain<'a> {
    file: &'a [u8],
    metadata: Arc<FileMetadata>,
    /// For each column that is a decimal, the digits after its point.
    scales: Vec<Option<usize>>,
}

impl<'a> Plain<'a> {
    pub fn new(file: &'a [u8]) -> PolarsResult<Self> {
        let mut reader = ParquetReader::new(Cursor::new(file));
        let mut metadata = FileMetadata::clone(reader.get_metadata()?);
        // Only the writer's own notes make a column of text a category.
        metadata.key_value_metadata = None;
        let schema = infer_schema(&metadata)?;
        let mut fields = metadata.schema_descr.fields().to_vec();
        let mut scales = vec![None; schema.len()];
        for field in &mut fields {
            use ArrowDataType::{Decimal, Int8, Int16, UInt8, UInt16};
            let ParquetType::PrimitiveType(stored) = field else {
                continue;
            };
            let column = schema.get_full(&stored.field_info.name);
            match column.map(|(at, _, field)| (at, &field.dtype)) {
                Some((at, Decimal(_, scale))) => scales[at] = Some(*scale),
                Some((_, Int8 | Int16 | UInt8 | UInt16)) => {}
                _ => continue,
            }
            (stored.logical_type, stored.converted_type) = (None, None);
        }
        metadata.schema_descr = SchemaDescriptor::new(metadata.schema_descr.name().into(), fields);
        Ok(Self {
            file,
            metadata: Arc::new(metadata),
            scales,
        })
    }

    pub fn open(&self) -> ParquetReader<Cursor<&'a [u8]>> {
        let mut reader = ParquetReader::new(Cursor::new(self.file));
        reader.set_metadata(self.metadata.clone());
        reader
    }

    /// The file's column number `at`, with decimals and bytes (such as UUIDs) written as text.
    pub fn restore(&self, at: usize, column: &Column) -> PolarsResult<Series> {
        let column = column.as_materialized_series();
        let decimal = |digits: i128, scale| match scale {
            0 => Some(digits.to_string()),
            _ => Some(format!("{digits}e-{scale}")),
        };
        let text: StringChunked = match (self.scales[at], column.binary().ok()) {
            (None, None) => return Ok(column.clone()),
            (None, Some(bytes)) => bytes.iter().map(|cell| cell.map(as_text)).collect(),
            (Some(scale), Some(bytes)) => bytes
                .iter()
                .map(|it| decimal(signed(it?)?, scale))
                .collect(),
            (Some(scale), None) => {
                let wide = column.cast(&DataType::Int64)?;
                let cells = wide.i64()?.iter();
                cells.map(|it| decimal(it?.into(), scale)).collect()
            }
        };
        Ok(text.into_series())
    }
}

fn as_text(bytes: &[u8]) -> String {
    let hex = |_| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    str::from_utf8(bytes).map_or_else(hex, str::to_owned)
}

/// Big-endian two's complement; `None` past 38 digits.
fn signed(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first()?;
    let append = |sum: i128, &byte: &u8| sum.checked_mul(256)?.checked_add(byte.into());
    rest.iter().try_fold(first.cast_signed().into(), append)
}
