//! `slackline analyze`.

use std::{fmt::Display, fs::File, io, path::PathBuf};

use slackline_analysis::report::table::{self, Measure, Request};
use slackline_experiments::stats::Method;
use slackline_replay::table::Decimal;

use crate::{
    exit::bad_input,
    flags::{statistics::MethodArgs, values},
    format::Format,
};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("metric").required(true).multiple(true)))]
pub struct Args {
    /// CSV or Parquet, with any number of rows for each unit; - reads standard input
    file: PathBuf,
    /// The column with the unit of assignment, such as the player or the match
    #[arg(long, value_name = "COL")]
    unit: String,
    /// The column with the arm
    #[arg(long, value_name = "COL")]
    arm: String,
    /// The control arm's name
    #[arg(long, value_name = "NAME")]
    control: String,
    /// A metric: one column's sum over another's. NUM/1 is the mean over rows
    #[arg(long, value_name = "NUM/DEN", group = "metric")]
    ratio: Vec<String>,
    /// A metric: the mean over units of each unit's own mean
    #[arg(long, value_name = "COL", group = "metric")]
    mean: Vec<String>,
    /// Break the results down by this column, and test whether they differ
    #[arg(long, value_name = "COL")]
    cohort: Option<String>,
    /// COL or NUM/DEN from before the experiment, to narrow the intervals (CUPED)
    #[arg(long, value_name = "COL")]
    earlier: Option<String>,
    /// Also compare these percentiles of the units, such as 95,99
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = percentile)]
    percentile: Vec<f64>,
    /// Each arm's planned weight, for the sample-ratio check; equal without it
    #[arg(long, value_name = "ARM=WEIGHT,…", value_delimiter = ',', value_parser = weight)]
    weights: Vec<(String, f64)>,
    /// Cap the weight and the value of far outliers, as a report does
    #[arg(long)]
    cap: bool,
    #[command(flatten)]
    method: MethodArgs,
    /// The decimal mark, where 1,234 could mean two things: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

fn percentile(text: &str) -> Result<f64, &'static str> {
    let number = values::positive(text.trim_start_matches('p')).ok();
    let number = number.filter(|number| (1.0..100.0).contains(number));
    number.ok_or("expected a percentile from 1 to below 100, such as 95")
}

fn weight(text: &str) -> Result<(String, f64), &'static str> {
    let (arm, weight) = values::pair(text)?;
    match weight.trim_end_matches('%') {
        zero if zero.trim().parse::<f64>() == Ok(0.0) => Ok((arm, 0.0)),
        other => Ok((arm, values::positive(other)?)),
    }
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let ratios = self.ratio.into_iter().map(Measure::Ratio);
        let means = self.mean.into_iter().map(Measure::Mean);
        let request = Request {
            unit: self.unit,
            arm: self.arm,
            control: self.control,
            measures: ratios.chain(means).collect(),
            cohort: self.cohort,
            earlier: self.earlier,
            percentiles: self.percentile,
            weights: self.weights,
            method: self.method.or(Method::fixed_horizon()),
            decimal: self.decimal,
            cap: self.cap,
        };
        let refuse = |cause: &dyn Display| bad_input(format!("{}: {cause}", self.file.display()));
        let analysis = if self.file.as_os_str() == "-" {
            table::analyze(io::stdin().lock(), None, &request)
        } else {
            let file = File::open(&self.file).map_err(|cause| refuse(&cause))?;
            table::analyze(&file, Some(file.metadata()?.len()), &request)
        };
        let analysis = analysis.map_err(|cause| refuse(&cause))?;
        for warning in &analysis.warnings {
            tracing::warn!("{warning}");
        }
        self.format.print(&analysis.findings, &analysis)
    }
}
