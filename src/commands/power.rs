//! `slackline power`.

use std::fmt;

use serde::Serialize;
use slackline_analysis::report::{Query, Report};
use slackline_experiments::{readout::CohortReadout, stats::Method};

use crate::{
    commands::report,
    exit::bad_input,
    flags::{database::DatabaseArgs, statistics::MethodArgs, values},
    format::Format,
};

#[derive(clap::Args)]
pub struct Args {
    /// Take the mean and the spread from this experiment's rows; without it or --mean, from the
    /// most recent. An A/A run or a simulation will do
    #[arg(conflicts_with = "mean")]
    experiment: Option<String>,
    /// The metric's mean, if you have no rows yet
    #[arg(long, value_name = "X", requires = "sd", value_parser = values::positive)]
    mean: Option<f64>,
    /// Its standard deviation between units
    #[arg(long, value_name = "X", requires = "mean", value_parser = values::positive)]
    sd: Option<f64>,
    /// The relative change to find
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = values::share)]
    effect: f64,
    /// The chance of finding it
    #[arg(long, value_name = "SHARE", default_value = "80%", value_parser = values::probability)]
    power: f64,
    /// Equal arms, the control included [default: the experiment's, or 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=32))]
    arms: Option<u8>,
    /// New players (or matches) that a cohort enrols in a day, to turn the answer into days
    #[arg(long, value_name = "N", value_parser = values::positive)]
    per_day: Option<f64>,
    #[command(flatten)]
    method: MethodArgs,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    database: DatabaseArgs,
}

/// How many units one cohort needs.
#[derive(Serialize)]
struct SampleSize {
    cohort: Option<String>,
    mean: f64,
    sd: f64,
    arms: usize,
    units_per_arm: u64,
    units: u64,
    days: Option<f64>,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let method = self.method.or(Method::sequential());
        let (sizes, source) = match self.mean.zip(self.sd) {
            Some(given) => (vec![self.size(None, given, 2, method)?], String::new()),
            None => self.sizes_from_rows(method).await?,
        };
        let [effect, power, confidence] =
            [self.effect, self.power, method.confidence()].map(|x| (x * 1e4).round() / 100.0);
        let kind = match method.is_sequential() {
            true => "sequential",
            false => "fixed-horizon",
        };
        let lines = String::from_iter(sizes.iter().map(|size| format!("\n  {size}")));
        let text = format!(
            "{source}To find a change of {effect}% with a chance of {power}%, by a {kind} test at \
             {confidence}%:{lines}"
        );
        self.format.print(&sizes, text)
    }

    async fn sizes_from_rows(&self, method: Method) -> anyhow::Result<(Vec<SampleSize>, String)> {
        let database = self.database.open_existing().await?;
        let report = report::load(database.pool(), self.experiment.clone(), Query::new("")).await;
        database.close().await;
        let report = report?;
        let mut sizes = Vec::new();
        for cohort in &report.readout.cohorts {
            let (name, arms) = (cohort.cohort.clone(), cohort.arms.len());
            match mean_and_sd(&report, cohort) {
                Some(found) => sizes.push(self.size(Some(name), found, arms, method)?),
                None => tracing::warn!("cohort {name:?} has too little data, and is left out"),
            }
        }
        let (name, metric) = (&report.experiment, report.readout.metric);
        if sizes.is_empty() {
            return Err(bad_input(format!(
                "experiment {name:?} has too little data to tell the spread; give --mean and --sd"
            )));
        }
        let kind = if report.simulated { "simulated " } else { "" };
        let unit = report.readout.unit;
        let source = format!("From {metric} in the {kind}rows of {name}, by {unit}.\n");
        Ok((sizes, source))
    }

    fn size(
        &self,
        cohort: Option<String>,
        (mean, sd): (f64, f64),
        arms: usize,
        method: Method,
    ) -> anyhow::Result<SampleSize> {
        let arms = self.arms.map_or(arms, usize::from);
        // Holm's first step, which the best arm has to pass, gives each arm this share of the level.
        let method = method.among(arms - 1);
        // One unit in each of two arms has a standard error of sd × √2.
        let pair = method.units_needed(mean * self.effect, sd * 2.0_f64.sqrt(), 2.0, self.power);
        let pair = pair.ok_or_else(|| {
            let effect = self.effect;
            bad_input(format!(
                "--effect: no practical number of units finds a change of {effect}; ask for a larger one"
            ))
        })?;
        let units_per_arm = (pair / 2.0).ceil() as u64;
        let units = units_per_arm * arms as u64;
        Ok(SampleSize {
            cohort,
            mean,
            sd,
            arms,
            units_per_arm,
            units,
            days: self.per_day.map(|per_day| units as f64 / per_day),
        })
    }
}

/// The control's mean, and the spread between units in the noisiest comparison with an arm that
/// does no harm.
fn mean_and_sd(report: &Report, cohort: &CohortReadout) -> Option<(f64, f64)> {
    let (metric, arms) = (report.readout.metric, &cohort.arms);
    let control = arms.iter().find(|arm| arm.arm == report.readout.control)?;
    let harmless = arms.iter().filter(|arm| arm.harm.is_none() && !arm.paused);
    let spreads = harmless.filter_map(|arm| {
        let error = arm.mean(metric).std_error?;
        let [own, other] = [arm, control].map(|it| it.reading(metric).units as f64);
        Some(error / (own.recip() + other.recip()).sqrt())
    });
    let mean = control.mean(metric).value.map(f64::abs);
    Some((mean.filter(|it| *it > 0.0)?, spreads.reduce(f64::max)?))
}

impl fmt::Display for SampleSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cohort) = &self.cohort {
            write!(f, "{cohort} (mean {:.4}, sd {:.4}): ", self.mean, self.sd)?;
        }
        let (units, each, arms) = (self.units, self.units_per_arm, self.arms);
        write!(f, "{units} units, {each} in each of {arms} arms")?;
        match self.days {
            Some(days) if days < 1.0 => write!(f, "; {:.1} hours", days * 24.0),
            Some(days) => write!(f, "; {days:.1} days"),
            None => Ok(()),
        }
    }
}
