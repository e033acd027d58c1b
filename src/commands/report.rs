//! `slackline report`.

use chrono::{DateTime, Utc};
use slackline_analysis::report::{self, Query, Report};
use slackline_experiments::stats::Method;
use sqlx::PgPool;

use crate::{
    exit::bad_input,
    flags::{
        database::{DatabaseArgs, parse_time},
        statistics::MethodArgs,
    },
    format::ReportFormat as Format,
};

#[derive(clap::Args)]
pub struct Args {
    /// The experiment; without it, the most recent
    experiment: Option<String>,
    /// The phase; without it, the latest that the fleet has rows for, or else the latest
    #[arg(long, value_name = "N")]
    phase: Option<u32>,
    /// Compare with this arm in place of the experiment's control
    #[arg(long, value_name = "ARM")]
    control: Option<String>,
    #[command(flatten)]
    method: MethodArgs,
    /// Print every metric with its 95th and 99th percentile player, as JSON always does
    #[arg(long)]
    all: bool,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten, next_help_heading = "Which rows")]
    filter: Filter,
}

#[derive(clap::Args)]
struct Filter {
    /// From this date, time or age on, such as 2026-03-01 or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<DateTime<Utc>>,
    /// Before this date, time or age
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<DateTime<Utc>>,
    /// Only this platform
    #[arg(long)]
    platform: Option<String>,
    /// Only this region
    #[arg(long)]
    region: Option<String>,
    /// Only this kind of connection
    #[arg(long)]
    connection: Option<String>,
    /// Only this build
    #[arg(long)]
    build: Option<String>,
    /// The bots of a phase that also has people
    #[arg(long)]
    simulated: bool,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let filter = self.filter;
        if let Some((since, until)) = filter.since.zip(filter.until).filter(|(a, b)| a >= b) {
            return Err(bad_input(format!(
                "--since ({since}) is not before --until ({until}); swap them"
            )));
        }
        let mut query = Query::new("");
        (query.phase, query.control) = (self.phase, self.control);
        (query.since, query.until) = (filter.since, filter.until);
        (query.platform, query.region) = (filter.platform, filter.region);
        (query.connection, query.build) = (filter.connection, filter.build);
        query.simulated = filter.simulated.then_some(true);
        query.method = self.method.or(Method::sequential());

        let database = self.database.open_existing().await?;
        let report = load(database.pool(), self.experiment, query).await;
        database.close().await;
        let report = report?;
        if self.all {
            self.format.print(&report, format_args!("{report:#}"))
        } else {
            self.format.print(&report, &report)
        }
    }
}

/// What `query` finds of the experiment called `name`, or else of the most recent.
pub async fn load(pool: &PgPool, name: Option<String>, mut query: Query) -> anyhow::Result<Report> {
    let failure = |error: report::Error| {
        if error.is_bad_input() {
            bad_input(error)
        } else {
            error.into()
        }
    };
    let names = report::experiments(pool).await.map_err(failure)?;
    let Some(latest) = names.first() else {
        return Err(bad_input(
            "the database has no experiment; run `slackline demo`, `slackline simulate FILE` or \
             `slackline experiment apply FILE` first",
        ));
    };
    if name.is_none() && names.len() > 1 {
        eprintln!("Reading the most recent of {names:?}; name another to read that.");
    }
    query.experiment = name.unwrap_or_else(|| latest.clone());
    let report = report::load(pool, &query).await.map_err(failure)?;
    let name = &query.experiment;
    report.ok_or_else(|| bad_input(format!("unknown experiment {name:?}; there are {names:?}")))
}
