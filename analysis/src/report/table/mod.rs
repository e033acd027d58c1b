//! The report's statistics on a studio's own table, with any number of rows per unit.

mod columns;
mod error;
mod findings;
mod parquet;
mod plain;
mod request;
mod units;

use std::io::Read;

use slackline_replay::table::Table;

use self::{columns::Columns, units::Units};
pub use self::{
    error::TableError,
    findings::{Analysis, Finding},
    request::{Measure, Request},
};

/// Reads delimited text or Parquet, and compares each arm with the control.
///
/// # Errors
/// If the table cannot be read, is past a limit, or lacks a column or an arm that is named.
pub fn analyze(mut reader: impl Read, request: &Request) -> Result<Analysis, TableError> {
    let mut magic = Vec::new();
    reader.by_ref().take(4).read_to_end(&mut magic)?;
    let reader = magic.as_slice().chain(reader);
    if magic == b"PAR1" {
        return findings::find(&parquet::read(reader, request)?, request);
    }
    let mut table = Table::open(reader, &[&request.unit, &request.arm])?;
    if let Some(decimal) = request.decimal {
        table.set_decimal(decimal);
    }
    let mut units = Units::new(Columns::find(table.columns(), request)?);
    while let Some(row) = table.next_row()? {
        units.add(|column| row.text(column), |column| Ok(row.number(column)?))?;
    }
    findings::find(&units, request)
}
