//! Commands that run and read experiments.

mod analyze;
mod assign;
mod experiment;
mod power;
mod report;
mod simulate;
mod values;

use std::{
    fmt::Display,
    io::{self, Write},
};

use crate::{exit::bad_input, format::ReportFormat as Format};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check, apply, list, ramp, pause, stop and promote the fleet's experiments
    Experiment(Box<experiment::Args>),
    /// Say which arm an experiment file gives a player, and why
    Assign(Box<assign::Args>),
    /// Read an experiment from the database, with a verdict for each cohort
    Report(Box<report::Args>),
    /// Compare the arms in your own table, CSV or Parquet
    Analyze(Box<analyze::Args>),
    /// Run an experiment file on simulated players in virtual time, and report on it
    Simulate(Box<simulate::Args>),
    /// Work out how many players, and how long, an experiment needs
    Power(Box<power::Args>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let runtime = tokio::runtime::Runtime::new;
        match self {
            Self::Experiment(args) => runtime()?.block_on(args.run()),
            Self::Assign(args) => args.run(),
            Self::Report(args) => runtime()?.block_on(args.run()),
            Self::Analyze(args) => args.run(),
            Self::Simulate(args) => runtime()?.block_on(args.run()),
            Self::Power(args) => runtime()?.block_on(args.run()),
        }
    }
}

impl Format {
    /// Prints `json` or `text`. Text from files and rows must not steer the terminal.
    fn print(self, json: &impl serde::Serialize, text: impl Display) -> anyhow::Result<()> {
        let steers = |c: char| c.is_control() && c != '\n';
        let text = match self {
            Self::Table => text.to_string().replace(steers, "\u{fffd}"),
            Self::Json => serde_json::to_string_pretty(json)?,
        };
        Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
    }
}

/// Gives a store's error its exit code.
fn failure(error: slackline_telemetry::control::Error) -> anyhow::Error {
    if error.is_bad_input() {
        bad_input(error)
    } else {
        error.into()
    }
}
