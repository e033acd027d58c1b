//! What is asked of a table.

use slackline_experiments::stats::Method;
use slackline_replay::table::Decimal;

/// A metric made of a table's columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Measure {
    /// `NUM/DEN`: the sum of one column over the sum of another. A `DEN` of `1` counts rows.
    Ratio(String),
    /// The mean over units of each unit's own mean of this column.
    Mean(String),
}

impl Measure {
    pub(super) fn name(&self) -> &str {
        let (Self::Ratio(name) | Self::Mean(name)) = self;
        name
    }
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
    /// How intervals and p-values are made.
    pub method: Method,
    /// The decimal mark, where the file leaves it open.
    pub decimal: Option<Decimal>,
    /// Whether outliers are capped, as in a report.
    pub cap: bool,
}
