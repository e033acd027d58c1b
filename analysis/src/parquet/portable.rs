//! Parquet that any reader opens.

use std::io::Write;

use polars::prelude::{CompatLevel, KeyValueMetadata, ParquetWriter, Schema, SchemaExt};
use polars_parquet::write::{KeyValue, schema_to_metadata_key};

/// A writer whose embedded Arrow schema types text as `large_string`. polars itself would write
/// `string_view`, which old pyarrow cannot open and new pyarrow cannot filter or sort.
pub(crate) fn writer<W: Write>(file: W, schema: &Schema) -> ParquetWriter<W> {
    noted_writer(file, schema, Vec::new())
}

/// The same, with `notes` as keys and values in the file's metadata.
pub(super) fn noted_writer<W: Write>(
    file: W,
    schema: &Schema,
    notes: Vec<(&str, String)>,
) -> ParquetWriter<W> {
    let mut entries = vec![schema_to_metadata_key(
        &schema.to_arrow(CompatLevel::oldest()),
    )];
    entries.extend(notes.into_iter().map(|(key, value)| KeyValue {
        key: key.into(),
        value: Some(value),
    }));
    ParquetWriter::new(file).with_key_value_metadata(Some(KeyValueMetadata::Static(entries)))
}

/// The types of a file's columns as its embedded schema states them. polars' own reader would
/// turn all text into views.
#[cfg(test)]
pub(crate) fn stated_types(file: &[u8]) -> Vec<polars::prelude::ArrowDataType> {
    use base64::prelude::{BASE64_STANDARD, Engine};

    let metadata = polars_parquet::read::read_metadata(&mut std::io::Cursor::new(file)).unwrap();
    let mut entries = metadata.key_value_metadata.into_iter().flatten();
    let entry = entries.find(|it| it.key == "ARROW:schema").unwrap();
    let bytes = BASE64_STANDARD.decode(entry.value.unwrap()).unwrap();
    let schema = polars_arrow::io::ipc::read::deserialize_schema(&bytes[8..])
        .unwrap()
        .0;
    schema.iter_values().map(|it| it.dtype.clone()).collect()
}
