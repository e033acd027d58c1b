//! `--since` and `--until`.

use chrono::{DateTime, Utc};

use super::database::parse_time;
use crate::exit::bad_input;

#[derive(clap::Args)]
pub struct TimeRange {
    /// From this time: 2026-03-01, 2026-03-01T18:30:00Z, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub since: Option<DateTime<Utc>>,
    /// Up to this time, and not including it
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub until: Option<DateTime<Utc>>,
}

impl TimeRange {
    pub fn check(&self) -> anyhow::Result<()> {
        match self.since.zip(self.until) {
            Some((since, until)) if since >= until => Err(bad_input(format!(
                "--since ({since}) is not before --until ({until}); swap them"
            ))),
            _ => Ok(()),
        }
    }
}
