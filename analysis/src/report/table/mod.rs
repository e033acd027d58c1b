//! The report's statistics on a studio's own table, with any number of rows per unit.

mod checks;
mod columns;
mod error;
mod findings;
mod labels;
mod parts;
mod request;
#[cfg(test)]
mod tests;
mod units;

use std::io::Read;

use slackline_replay::{import::Options, table::Table};

use self::{columns::Columns, units::Units};
pub use self::{
    error::TableError,
    findings::{Analysis, Finding},
    request::{Measure, Request},
};
use crate::research::parquet::{self, Reading};

const PARQUET: Reading = Reading {
    max_file_bytes: 2 << 30,
    max_unpacked_bytes: u64::MAX,
    max_rows: 1_000_000_000,
    spells_labels: true,
};

/// Reads delimited text or Parquet, and compares each arm with the control. With its `length` in
/// bytes, a file that is too large is refused before it is read.
///
/// # Errors
/// If the table cannot be read, is past a limit, or lacks a column or an arm that is named.
pub fn analyze(
    mut reader: impl Read,
    length: Option<u64>,
    request: &Request,
) -> Result<Analysis, TableError> {
    let (mut magic, max_text_bytes) = (Vec::new(), Options::default().max_bytes);
    reader.by_ref().take(4).read_to_end(&mut magic)?;
    let reader = magic.as_slice().chain(reader);
    let mut table = match length.unwrap_or(0) {
        length if magic == b"PAR1" => parquet::open(reader, length, &PARQUET)?,
        length if length > max_text_bytes => {
            return Err(TableError::TooLarge(max_text_bytes as usize >> 30, "GiB"));
        }
        _ => Table::open(reader, &[&request.unit, &request.arm])?,
    };
    if let Some(decimal) = request.decimal {
        table.set_decimal(decimal);
    }
    let columns = Columns::find(table.columns(), request)?;
    table.select(&columns.all());
    let mut units = Units::new(columns, table.columns());
    while let Some(row) = table.next_row()? {
        units.add(&row)?;
    }
    drop(table);
    findings::find(units, request)
}
