//! `slackline demo`: a database, a server, a dashboard and bots in one process.

mod bots;
mod dashboard;
mod results;

use std::{
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use slackline_experiments::{Config, Experiment};
use slackline_fleet::{FollowOptions, Pipeline, blocking, follow};
use slackline_gameserver::{Bots, Options};
use slackline_telemetry::{Database, control::Store};
use tokio::time::{Instant, sleep, timeout};

use self::dashboard::{Dashboard, DashboardArgs};
use crate::{
    exit::bad_input,
    experiments,
    flags::{
        database::DatabaseArgs,
        delivery::SpoolArgs,
        game::{self, GameArgs},
        links::{LinkArgs, Links},
        values,
    },
    format::Format,
    progress::{Progress, say},
    signals::Signals,
};

const FOUR_WINDOWS: &str = include_str!("../../../examples/four-windows.toml");
/// A demo with no end prints a first report after this long.
const FIRST_REPORT: Duration = Duration::from_secs(32);
/// How long the last rows wait for a database that takes none, such as one that is restarting.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// End after this long; without it, at Ctrl-C
    #[arg(long, value_name = "N", value_parser = values::seconds)]
    seconds: Option<Duration>,
    /// How many bots
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=8000))]
    bots: u16,
    /// Run this experiment file in place of the one over the four kinds of window
    #[arg(long, value_name = "FILE")]
    experiments: Option<PathBuf>,
    #[command(flatten)]
    links: LinkArgs,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    dashboard: DashboardArgs,
    #[command(flatten)]
    game: GameArgs,
    #[command(flatten, next_help_heading = "Where rows go")]
    database: DatabaseArgs,
    #[command(flatten)]
    spool: SpoolArgs,
}

/// All that can be checked before the database starts.
struct Plan {
    config: Config,
    links: Links,
    options: Options,
    dashboard: Dashboard,
}

impl Args {
    async fn plan(&self) -> anyhow::Result<Plan> {
        let config = match &self.experiments {
            Some(path) => experiments::read(path)?,
            None => FOUR_WINDOWS.parse()?,
        };
        if let (Some(path), Err(cause)) = (&self.experiments, main_experiment(&config)) {
            return Err(bad_input(format!("{}: {cause}", path.display())));
        }
        let now = std::time::UNIX_EPOCH.elapsed()?.as_secs();
        let options = Options {
            name: format!("demo-{now}-{}", std::process::id()),
            max_players: self.bots.into(),
            // So that charts and verdicts move within seconds.
            has_fixed_rows: true,
            sampler: slackline_fleet::Sampler {
                record_share: 0.1,
                shadow_share: 0.5,
                shadows: vec!["forecast".parse()?],
                ..Default::default()
            },
            ..Options::default()
        };
        Ok(Plan {
            options: self.game.over(&config, options)?,
            links: self.links.load(usize::from(self.bots).div_ceil(4))?,
            dashboard: self.dashboard.bind().await?,
            config,
        })
    }

    pub async fn run(self) -> anyhow::Result<()> {
        let plan = self.plan().await?;
        let mut signals = Signals::catch()?;
        match self.database.url {
            Some(_) => say!("Connecting to the database."),
            None => say!(
                "Starting a private database in {}",
                self.database.folder()?.display()
            ),
        }
        let database = signals.allow(self.database.open()).await?;
        let result = self.play(plan, &database, &mut signals).await;
        database.close().await;
        result
    }

    async fn play(
        &self,
        plan: Plan,
        database: &Database,
        signals: &mut Signals,
    ) -> anyhow::Result<()> {
        // As a simulation, the experiment reaches no other server that shares the database.
        let store = Store::new(database.pool().clone());
        let config = Arc::new(store.begin_simulation(&plan.config).await?);
        let experiment = main_experiment(&config)?;
        let name = plan.options.name.clone();
        // The fleet's configuration still says which players an operator wants recorded.
        let following = FollowOptions {
            cache: self.database.folder()?.join("demo.cache.toml"),
            file: None,
            interval: Duration::from_secs(1),
            start_with: None,
        };
        let fleet = follow(Some(store.source(&name)), following).await?;

        let pipeline = self.spool.start(&self.database, database.destination())?;
        let server = game::start(plan.options, config.clone(), &pipeline).await?;
        let url = format!("http://{}", server.http_address());
        let bots = bots::choose(
            self.bots.into(),
            experiment,
            &config,
            &plan.links,
            self.links.seed,
        );
        let bots = Bots::start(bots, std::slice::from_ref(&url), None)?;
        let address = plan.dashboard.url_of(experiment);
        let dashboard = plan.dashboard.serve(database);
        self.introduce(experiment, &plan.links, &address, &url);

        let mut ended = Ok(());
        tokio::select! {
            _ = timeout(self.seconds.unwrap_or(Duration::MAX), signals.next()) => {}
            () = self.show_progress(&bots, &pipeline) => {}
            () = self.report_early(database, &config, &address) => {}
            () = experiments::follow(&server, fleet, Some(database), Some(config.clone())) => {}
            failure = game::failure(&server) => ended = Err(failure),
        }
        let status = bots.status();
        drop(dashboard);
        server.stop().await;
        drop(bots);
        let produced = signals.allow(store_the_rest(pipeline)).await.context(
            "not every row is stored yet; the next run on this data folder sends the rest",
        )?;
        ended?;
        if let (0, Some(error)) = (status.joined, status.last_error) {
            bail!("no bot could join: {error}");
        }
        signals
            .allow(self.print_results(database, &name, &config, produced))
            .await
    }

    fn introduce(&self, experiment: &Experiment, links: &Links, pages: &str, server: &str) {
        let links = if links.are_generated {
            "simulated links"
        } else {
            "links that play your traces, each kind in turn (100 bots in 4 arms play 13)"
        };
        let arms: Vec<_> = experiment
            .arms
            .iter()
            .map(|arm| arm.name.as_str())
            .collect();
        say!("{} bots are joining over UDP, behind {links}.", self.bots);
        say!(
            "Experiment {} has the arms {}.\n",
            experiment.name,
            arms.join(", ")
        );
        say!("  Dashboard  {pages}");
        say!("  Metrics    {server}/metrics\n");
        match self.seconds {
            Some(seconds) => say!(
                "The results follow in {} s, or at Ctrl-C.",
                seconds.as_secs_f64()
            ),
            None => say!("Ctrl-C ends the demo and prints the results."),
        }
    }

    async fn show_progress(&self, bots: &Bots, pipeline: &Pipeline) {
        let (mut progress, began) = (Progress::new(self.seconds), Instant::now());
        loop {
            let mut counts = pipeline.counts();
            // About one row for each bot is always on its way, so show only a backlog.
            counts.waiting *= u64::from(counts.waiting > u64::from(self.bots));
            let playing = bots.status().playing;
            progress.show(
                began.elapsed(),
                format!("{playing} bots playing; {}", game::in_words(counts)),
            );
            sleep(Progress::INTERVAL).await;
        }
    }

    /// Never returns.
    async fn report_early(&self, database: &Database, config: &Config, pages: &str) {
        if self.seconds.is_none() && self.format == Format::Table {
            sleep(FIRST_REPORT).await;
            // The database may be down just now; the last report says so if it still is.
            if let Ok(report) = results::report(database.pool(), config).await {
                Progress::clear_line();
                let _ = writeln!(io::stdout(), "\n{report}\n");
                say!("The bots play on, and {pages} follows them. Ctrl-C ends the demo.");
            }
        }
        std::future::pending().await
    }

    async fn print_results(
        &self,
        database: &Database,
        server: &str,
        config: &Config,
        produced: u64,
    ) -> anyhow::Result<()> {
        let results = results::query(database.pool(), server, config, produced).await?;
        let stored = results.rows_stored;
        match self.format {
            Format::Json => writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&results)?)?,
            Format::Table => {
                let report = results::report(database.pool(), config).await?;
                writeln!(
                    io::stdout(),
                    "\n{report}\n\n{produced} rows produced, {stored} stored."
                )?;
                let place = if self.database.url.is_some() {
                    "--database-url"
                } else {
                    "--data"
                };
                say!(
                    "`slackline dashboard` and `slackline report`, with the same {place}, show them again."
                );
            }
        }
        ensure!(
            stored == produced,
            "{produced} rows were produced but {stored} are in the database"
        );
        Ok(())
    }
}

/// The experiment whose arms the bots are spread over.
fn main_experiment(config: &Config) -> anyhow::Result<&Experiment> {
    let running = experiments::running(config).next();
    running.context("the file has no running experiment; see examples/four-windows.toml")
}

/// Waits until no row is waiting, and returns how many this run produced.
async fn store_the_rest(pipeline: Pipeline) -> anyhow::Result<u64> {
    let from_earlier_runs = pipeline.recovered();
    let explain = async {
        sleep(Duration::from_secs(3)).await;
        say!("Waiting for the database to take the last rows. Ctrl-C leaves them in the spool.");
        std::future::pending().await
    };
    let counts = tokio::select! {
        counts = blocking(move || pipeline.finish(FLUSH_TIMEOUT)) => counts,
        never = explain => never,
    };
    ensure!(
        counts.waiting == 0,
        "the database took none for {} s ({})",
        FLUSH_TIMEOUT.as_secs(),
        game::in_words(counts)
    );
    Ok(counts.produced - from_earlier_runs)
}
