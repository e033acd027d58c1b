//! `slackline simulate`: the replay model under a server's own assignment, into the live tables.

mod behaviour;
mod play;
mod players;

use std::{path::PathBuf, sync::Arc};

use anyhow::ensure;
use indicatif::ProgressBar;
use rayon::prelude::*;
use slackline_analysis::report::{Query, Report};
use slackline_experiments::{Config, Metric};
use slackline_fleet::{Assigner, ServerInfo, calendar_at};
use slackline_telemetry::Database;
use slackline_telemetry::control::Store;
use slackline_throttle::{Micros, ServerTime, Timing, parse_duration};
use tokio::task::block_in_place;

use self::{
    play::Simulation,
    players::{Population, PopulationArgs},
};
use crate::{
    commands::{dashboard, report},
    exit::bad_input,
    experiments::{self, running},
    flags::{
        database::{DatabaseArgs, failure},
        timing::TimingArgs,
    },
    format::Format,
};

/// Players' seconds that are played, and held in memory as rows, before they are stored.
const BATCH_SECONDS: u32 = 30_000;

#[derive(clap::Args)]
pub struct Args {
    /// An experiment file. It gets a phase of its own, and no server follows it
    file: PathBuf,
    /// How many players
    #[arg(long, value_name = "N", default_value_t = 4_000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    players: u32,
    /// How long each plays
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..=3_600))]
    seconds: u32,
    /// Players quit once they have been starved for this long in all, on average, such as 2s.
    /// Without it, nobody quits
    #[arg(long, value_name = "TIME", value_parser = patience)]
    quit_after: Option<Micros>,
    #[command(flatten)]
    population: PopulationArgs,
    #[command(flatten)]
    timing: TimingArgs,
    /// How to print the reports; JSON is an array with one for each experiment
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    database: DatabaseArgs,
}

fn patience(text: &str) -> Result<Micros, &'static str> {
    let time = parse_duration(text).filter(|time| (1.0..=3.6e6).contains(&time.ms()));
    time.ok_or("expected 1 ms to 60 min, such as 2s")
}

/// The replay model has a command clock and a link, but no world and no input to mispredict.
fn check(config: &Config) -> Result<(), String> {
    for experiment in running(config) {
        let (name, metric, arms) = (&experiment.name, experiment.metric, &experiment.arms);
        let unmodelled = [
            Metric::Mispredicted,
            Metric::WorldBuffering,
            Metric::WorldExtrapolated,
            Metric::NextDayReturn,
        ];
        let varies_world = |arm: &slackline_experiments::Arm| {
            arm.settings.world_policy != arms[0].settings.world_policy
        };
        let what = match () {
            () if unmodelled.contains(&metric) => metric.name(),
            () if arms.iter().any(varies_world) => "world_policy",
            () => continue,
        };
        return Err(format!(
            "experiment.{name}: `simulate` plays only the command clock, and cannot judge {what}; \
             `slackline demo --experiments FILE` plays the whole game"
        ));
    }
    match running(config).next() {
        Some(_) => Ok(()),
        None => Err("no experiment is running; see examples/window-lengths.toml".to_owned()),
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let config = experiments::read(&self.file)?;
        check(&config).map_err(|why| bad_input(format!("{}: {why}", self.file.display())))?;
        let timing = self.timing.for_experiments(&config)?;
        timing.validate().map_err(bad_input)?;
        let population = self.population.load(&config, self.length())?;
        let database = self.database.open().await?;
        let reports = self.simulate(&config, timing, &population, &database).await;
        database.close().await;
        let reports = reports?;
        let texts: Vec<_> = reports.iter().map(Report::to_string).collect();
        self.format.print(&reports, texts.join("\n"))?;
        let place = match self.database.url {
            Some(_) => "--database-url",
            None => "--data",
        };
        eprintln!("`slackline dashboard`, with the same {place}, shows this at");
        for report in &reports {
            let page = slackline_dashboards::experiment_page(&report.experiment, report.phase);
            eprintln!("http://{}{page}", dashboard::DEFAULT_ADDRESS);
        }
        Ok(())
    }

    fn length(&self) -> Micros {
        Micros::millis(i64::from(self.seconds) * 1_000)
    }

    async fn simulate(
        &self,
        config: &Config,
        timing: Timing,
        population: &Population,
        database: &Database,
    ) -> anyhow::Result<Vec<Report>> {
        let store = Store::new(database.pool().clone());
        let config = Arc::new(store.begin_simulation(config).await?);
        // The play ends now, so that it is in the dashboard's latest range.
        let calendar = calendar_at(ServerTime::ZERO + self.length());
        let began = calendar.unix_us(ServerTime::ZERO) / 1_000_000;
        let name = format!("simulate-{began}-{}", std::process::id());
        let simulation = Simulation {
            assigner: Assigner::new(ServerInfo::new(name, timing), config.clone()),
            timing,
            calendar,
            length: self.length(),
            mean_patience: self.quit_after,
        };
        let (players, seconds) = (self.players, self.seconds);
        eprintln!(
            "Simulating {players} players for {seconds} s each, on {}.",
            population.links_in_words()
        );
        let progress = ProgressBar::new(players.into());
        let batch = (BATCH_SECONDS / seconds).min(1_000);
        for first in (0..players).step_by(batch as usize) {
            let numbers = first..players.min(first + batch);
            let play = |number| {
                simulation
                    .play(&population.player(number))
                    .inspect(|_| progress.inc(1))
            };
            let sessions: anyhow::Result<Vec<_>> =
                block_in_place(|| numbers.into_par_iter().map(play).collect());
            let receipt = database.store(&sessions?.concat()).await.map_err(failure)?;
            ensure!(
                receipt.refused == 0,
                "the database refused simulated rows: {:?}",
                receipt.refusals.first()
            );
        }
        progress.finish_and_clear();
        database.fold().await.map_err(failure)?;

        let mut reports = Vec::new();
        for experiment in running(&config) {
            let mut query = Query::new("");
            query.phase = Some(experiment.phase);
            reports
                .push(report::load(database.pool(), Some(experiment.name.clone()), query).await?);
        }
        Ok(reports)
    }
}
