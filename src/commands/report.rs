//! `slackline report`.

use slackline_analysis::report::{self, Query, Report};
use slackline_experiments::stats::Method;
use slackline_telemetry::control::Store;
use sqlx::PgPool;

use crate::{
    exit::bad_input,
    flags::{
        database::{DatabaseArgs, failure},
        statistics::MethodArgs,
        time_range::TimeRange,
    },
    format::Format,
};

#[derive(clap::Args)]
pub struct Args {
    /// The experiment; without it, the most recent
    experiment: Option<String>,
    /// The phase; without it, the latest stored one that the fleet has rows for, or else the latest
    #[arg(long, value_name = "N")]
    phase: Option<u32>,
    /// Compare with this arm in place of the experiment's control
    #[arg(long, value_name = "ARM")]
    control: Option<String>,
    #[command(flatten)]
    method: MethodArgs,
    /// Print every metric with its 95th and 99th percentile player, and more outliers, as JSON always does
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
    #[command(flatten)]
    times: TimeRange,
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
        filter.times.check()?;
        let query = Query {
            experiment: String::new(),
            phase: self.phase,
            since: filter.times.since,
            until: filter.times.until,
            platform: filter.platform,
            region: filter.region,
            connection: filter.connection,
            build: filter.build,
            simulated: filter.simulated.then_some(true),
            control: self.control,
            method: self.method.or(Method::sequential()),
            guardrails_only: false,
        };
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
    let store = Store::new(pool.clone());
    let names = store.names().await.map_err(failure)?;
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
