//! `slackline lab`

mod setup;
mod table;

use std::path::PathBuf;

use anyhow::{Context, bail};
use rayon::prelude::*;
use slackline_analysis::{
    lab::{self, TestResult, baseline},
    research::load,
};
use slackline_game::lab::{LabError, Setup, Test};

use crate::{
    commands::lab::setup::SetupArgs,
    exit::bad_input,
    flags::{database::DatabaseArgs, values::share},
    format::Format,
    print,
};

const MAX_POLICIES: usize = 32;

#[derive(clap::Args)]
#[command(after_help = tests(), allow_negative_numbers = true)]
pub struct Args {
    /// A test (see below), or all
    test: String,
    /// A policy, as in `slackline replay --help`; repeat it to compare, up to 32 times
    #[arg(long, default_values = ["none", "fixed", "forecast"])]
    policy: Vec<String>,
    /// How to print the results
    #[arg(long, default_value = "table")]
    format: Format,
    /// Draw the histograms as SVG
    #[arg(long, value_name = "FILE", value_parser = print::svg_file)]
    plot: Option<PathBuf>,
    /// Write the results as a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Compare with saved results, and exit with 1 if any measure is worse
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The share by which a mean may be worse than the baseline's
    #[arg(long, value_name = "SHARE", value_parser = tolerance, default_value = "2%")]
    tolerance: f64,
    /// The name of this build in the results, such as a commit
    #[arg(long, value_name = "NAME", default_value = env!("CARGO_PKG_VERSION"))]
    build: String,
    /// Store the results in the database, for the dashboard
    #[arg(long)]
    store: bool,
    /// A note to store with them
    #[arg(long, value_name = "TEXT", requires = "store")]
    label: Option<String>,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    setup: SetupArgs,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let share = share(text).ok().filter(|share| (0.0..1.0).contains(share));
    share.ok_or("expected a share below 1, such as 0.05 or 5%")
}

fn tests() -> String {
    let line = |test: &Test| format!("\n  {:<18}{}", test.name(), test.about());
    format!("Tests:{}", Test::ALL.iter().map(line).collect::<String>())
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        for output in self.plot.iter().chain(&self.save) {
            print::protect(output, self.setup.files().chain(self.baseline.as_deref()))?;
        }
        let saved = self.baseline.as_deref().map(baseline::read).transpose();
        let saved = saved.map_err(bad_input)?;
        let (setups, results) = self.measure()?;
        let comparison = saved.map(|saved| baseline::compare(&results, &saved, self.tolerance));
        let regressions = comparison.transpose().map_err(bad_input)?.map(|found| {
            print::warn("--baseline", &Vec::from_iter(found.warnings));
            Vec::from_iter(found.regressions.iter().map(|line| print::printable(line)))
        });

        if let Some(path) = &self.plot {
            print::write_bytes(path, lab::plot(&results))?;
        }
        if let Some(path) = &self.save {
            print::write_file(path, |file| baseline::write(file, &results))?;
        }
        if self.store {
            tokio::runtime::Runtime::new()?.block_on(self.store(&setups, &results))?;
        }
        let printed = match self.format {
            Format::Table => table::print(&results).map_err(Into::into),
            Format::Json => print::json(&results),
        };
        // A closed pipe must not hide a regression.
        match regressions.as_deref() {
            None => {}
            Some([]) => eprintln!("No measure is worse than the baseline."),
            Some(lines) => bail!("worse than the baseline:\n  {}", lines.join("\n  ")),
        }
        printed
    }

    /// The setup of each policy, and the result of each test under each.
    fn measure(&self) -> anyhow::Result<(Vec<Setup>, Vec<TestResult>)> {
        let tests = match self.test.as_str() {
            "all" => Test::ALL.to_vec(),
            name => vec![name.parse().map_err(bad_input)?],
        };
        if self.policy.len() > MAX_POLICIES {
            let count = self.policy.len();
            let problem = format!("--policy is given {count} times; give at most {MAX_POLICIES}");
            return Err(bad_input(problem));
        }
        let policies: Result<Vec<_>, _> = self.policy.iter().map(|it| load::policy(it)).collect();
        let policies = policies.map_err(bad_input)?;
        let (settings, files) = self.setup.load()?;
        let setup = |policy| settings.setup(policy, &files).map_err(bad_input);
        let setups = policies
            .into_iter()
            .map(setup)
            .collect::<Result<Vec<_>, _>>()?;

        let with_setups = |&test| setups.iter().map(move |setup| (test, setup));
        let runs: Vec<_> = tests.iter().flat_map(with_setups).collect();
        let progress = print::progress(runs.len());
        let run = |(test, setup)| {
            TestResult::measure(test, setup, &settings, &self.build).inspect(|_| progress.inc(1))
        };
        let results: Result<_, LabError> = runs.into_par_iter().with_max_len(1).map(run).collect();
        Ok((setups, results.map_err(bad_input)?))
    }

    async fn store(&self, setups: &[Setup], results: &[TestResult]) -> anyhow::Result<()> {
        let database = self.database.open().await?;
        let label = self.label.as_deref().unwrap_or_default();
        let stored = lab::store(database.pool(), label, setups, results).await;
        database.close().await;
        print::warn("--store", &stored.context("cannot store the results")?);
        Ok(())
    }
}
