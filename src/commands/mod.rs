//! The subcommands, each in the file of its name.

mod analyze;
mod assign;
mod bots;
mod dashboard;
mod database;
mod demo;
mod experiment;
mod export;
mod ingest;
mod inspect;
mod lab;
mod outcomes;
mod pace;
mod power;
mod replay;
mod report;
mod serve;
mod simulate;
mod sweep;
mod train;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a live experiment on this machine: a database, a server, a dashboard and 100 bots
    Demo(Box<demo::Args>),
    /// Run the game server
    Serve(Box<serve::Args>),
    /// Run real clients behind simulated links against a game server
    Bots(Box<bots::Args>),
    /// Replay policies on captures or recordings, and print what each would have cost
    Replay(Box<replay::Args>),
    /// Describe captures: counts, percentiles, and the kind of signal
    Inspect(Box<inspect::Args>),
    /// Find the best policy for captures, and write a report and an experiment for it
    Sweep(Box<sweep::Args>),
    /// Train a model for the forecast policy, or judge training by cross-validation
    Train(Box<train::Args>),
    /// Measure what players feel under policies and a link, with the real client and server
    Lab(Box<lab::Args>),
    /// Show a capture's frame times before and after frame pacing
    Pace(Box<pace::Args>),
    /// Check, apply, list, ramp, pause, stop and promote the fleet's experiments
    Experiment(Box<experiment::Args>),
    /// Say which arm an experiment file gives a player, and why
    Assign(Box<assign::Args>),
    /// Load a table of your own outcomes, such as retention, for experiments to be judged by
    Outcomes(Box<outcomes::Args>),
    /// Read an experiment from the database, with a verdict for each cohort
    Report(Box<report::Args>),
    /// Compare the arms in your own table, CSV or Parquet
    Analyze(Box<analyze::Args>),
    /// Run an experiment file on simulated players in virtual time, and report on it
    Simulate(Box<simulate::Args>),
    /// Work out how many players, and how long, an experiment needs
    Power(Box<power::Args>),
    /// Serve the dashboards, and the admin API if there is an admin token
    Dashboard(Box<dashboard::Args>),
    /// Write stored rows to a Parquet file
    Export(Box<export::Args>),
    /// Take rows over HTTP from servers that hold no database credentials
    Ingest(Box<ingest::Args>),
    /// Look after the database: status, retention, deleting a player, a read-only role
    Database(Box<database::Args>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        if matches!(self, Self::Serve(_) | Self::Ingest(_)) {
            crate::heap::return_large_buffers();
        }
        match self {
            Self::Demo(args) => block_on(args.run()),
            Self::Serve(args) => block_on(args.run()),
            Self::Bots(args) => block_on(args.run()),
            Self::Replay(args) => args.run(),
            Self::Inspect(args) => args.run(),
            Self::Sweep(args) => args.run(),
            Self::Train(args) => args.run(),
            Self::Lab(args) => args.run(),
            Self::Pace(args) => args.run(),
            Self::Experiment(args) => block_on(args.run()),
            Self::Assign(args) => args.run(),
            Self::Outcomes(args) => block_on(args.run()),
            Self::Report(args) => block_on(args.run()),
            Self::Analyze(args) => args.run(),
            Self::Simulate(args) => block_on(args.run()),
            Self::Power(args) => block_on(args.run()),
            Self::Dashboard(args) => block_on(args.run()),
            Self::Export(args) => block_on(args.run()),
            Self::Ingest(args) => block_on(args.run()),
            Self::Database(args) => block_on(args.run()),
        }
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    // Do not wait for leftover work, such as a replay for a dashboard that has closed.
    runtime.shutdown_background();
    result
}
