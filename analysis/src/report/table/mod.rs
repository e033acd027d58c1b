//! The report's statistics on a studio's own table, with any number of rows per unit.

mod columns;
mod findings;
mod parquet;
mod plain;
mod units;

use std::io::{Cursor, Read};

use slackline_experiments::stats::Method;
use slackline_replay::{
    ReadError,
    table::{Decimal, Table},
};

pub use self::findings::{Analysis, Finding};
use self::{columns::Columns, units::Units};

/// A metric made of a table's columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Measure {
    /// `NUM/DEN`: the sum of one column over the sum of another. A `DEN` of `1` counts rows.
    Ratio(String),
    /// The mean over units of each unit's own mean of this column.
    Mean(String),
}

/// What to analyse.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The column with the unit of assignment.
    pub unit: String,
    /// The column with the arm.
    pub arm: String,
    /// The control arm's name.
    pub control: String,
    /// The metrics.
    pub measures: Vec<Measure>,
    /// A column to break the results down by.
    pub cohort: Option<String>,
    /// `COL` or `NUM/DEN` from before the experiment, for CUPED.
    pub earlier: Option<String>,
    /// Percentiles of the units' own values to compare too, such as 95.
    pub percentiles: Vec<f64>,
    /// Each arm's planned weight, for the sample-ratio check; equal if empty.
    pub weights: Vec<(String, f64)>,
    /// Fixed-horizon at 95% at first.
    pub method: Method,
    /// The decimal mark, where the file leaves it open.
    pub decimal: Option<Decimal>,
}

impl Request {
    /// With no metric yet.
    pub fn new(
        unit: impl Into<String>,
        arm: impl Into<String>,
        control: impl Into<String>,
    ) -> Self {
        Self {
            unit: unit.into(),
            arm: arm.into(),
            control: control.into(),
            measures: Vec::new(),
            cohort: None,
            earlier: None,
            percentiles: Vec::new(),
            weights: Vec::new(),
            method: Method::fixed_horizon(),
            decimal: None,
        }
    }
}

/// Reads delimited text or Parquet, and compares each arm with the control.
pub fn analyze(mut reader: impl Read, request: &Request) -> Result<Analysis, ReadError> {
    let mut head = Vec::new();
    reader.by_ref().take(4).read_to_end(&mut head)?;
    let is_parquet = head == b"PAR1";
    let reader = Cursor::new(head).chain(reader);
    let units = if is_parquet {
        parquet::read(reader, request)?
    } else {
        read_text(reader, request)?
    };
    findings::find(&units, request)
}

fn read_text(reader: impl Read, request: &Request) -> Result<Units, ReadError> {
    let mut table = Table::open(reader, &[&request.unit, &request.arm])?;
    if let Some(decimal) = request.decimal {
        table.set_decimal(decimal);
    }
    let mut units = Units::new(Columns::find(table.columns(), request)?);
    while let Some(row) = table.next_row()? {
        units.add(&|column| row.text(column), &|column| row.number(column))?;
    }
    Ok(units)
}
