//! Commands that measure what players feel.

mod measure;
mod pace;
mod setup;
mod table;

use crate::format::Format;

#[derive(clap::Subcommand)]
#[allow(
    clippy::large_enum_variant,
    reason = "there is one, for the life of the process"
)]
pub enum Command {
    /// Measure what players feel under policies and a link, with the real client and server
    Lab(measure::Args),
    /// Show a capture's frame times before and after frame pacing
    Pace(pace::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Lab(args) => args.run(),
            Self::Pace(args) => args.run(),
        }
    }
}

/// A rate from 1 to 1,000 a second.
fn rate(text: &str) -> Result<f64, &'static str> {
    let number = text
        .to_lowercase()
        .trim_end_matches("hz")
        .trim()
        .parse()
        .ok();
    let rate = number.filter(|rate| (1.0..=1000.0).contains(rate));
    rate.ok_or("expected a number of times a second, from 1 to 1000")
}
