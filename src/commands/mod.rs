//! The subcommands, each in the file of its name. Windows has only those that work on files alone.

mod analyze;
#[cfg(unix)]
mod assign;
#[cfg(unix)]
mod bots;
#[cfg(unix)]
mod dashboard;
#[cfg(unix)]
mod database;
#[cfg(unix)]
mod demo;
#[cfg(unix)]
mod experiment;
#[cfg(unix)]
mod export;
#[cfg(unix)]
mod ingest;
mod inspect;
#[cfg(unix)]
mod lab;
#[cfg(unix)]
mod outcomes;
mod pace;
#[cfg(unix)]
mod power;
mod replay;
#[cfg(unix)]
mod report;
#[cfg(unix)]
mod serve;
#[cfg(unix)]
mod simulate;
mod sweep;
mod train;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a live experiment on this machine: a database, a server, a dashboard and 100 bots
    #[cfg(unix)]
    Demo(Box<demo::Args>),
    /// Run the game server
    #[cfg(unix)]
    Serve(Box<serve::Args>),
    /// Run real clients behind simulated links against a game server
    #[cfg(unix)]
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
    #[cfg(unix)]
    Lab(Box<lab::Args>),
    /// Show a capture's frame times before and after frame pacing
    Pace(Box<pace::Args>),
    /// Check, apply, list, ramp, pause, stop and promote the fleet's experiments
    #[cfg(unix)]
    Experiment(Box<experiment::Args>),
    /// Say which arm an experiment file gives a player, and why
    #[cfg(unix)]
    Assign(Box<assign::Args>),
    /// Load a table of your own outcomes, such as retention, for experiments to be judged by
    #[cfg(unix)]
    Outcomes(Box<outcomes::Args>),
    /// Read an experiment from the database, with a verdict for each cohort
    #[cfg(unix)]
    Report(Box<report::Args>),
    /// Compare the arms in your own table, CSV or Parquet
    Analyze(Box<analyze::Args>),
    /// Run an experiment file on simulated players in virtual time, and report on it
    #[cfg(unix)]
    Simulate(Box<simulate::Args>),
    /// Work out how many players, and how long, an experiment needs
    #[cfg(unix)]
    Power(Box<power::Args>),
    /// Serve the dashboards, and the admin API if there is an admin token
    #[cfg(unix)]
    Dashboard(Box<dashboard::Args>),
    /// Write stored rows to a Parquet file
    #[cfg(unix)]
    Export(Box<export::Args>),
    /// Take rows over HTTP from servers that hold no database credentials
    #[cfg(unix)]
    Ingest(Box<ingest::Args>),
    /// Look after the database: status, retention, deleting a player, a read-only role
    #[cfg(unix)]
    Database(Box<database::Args>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        #[cfg(unix)]
        if matches!(self, Self::Serve(_) | Self::Ingest(_)) {
            crate::heap::return_large_buffers();
        }
        match self {
            #[cfg(unix)]
            Self::Demo(args) => block_on(args.run()),
            #[cfg(unix)]
            Self::Serve(args) => block_on(args.run()),
            #[cfg(unix)]
            Self::Bots(args) => block_on(args.run()),
            Self::Replay(args) => args.run(),
            Self::Inspect(args) => args.run(),
            Self::Sweep(args) => args.run(),
            Self::Train(args) => args.run(),
            #[cfg(unix)]
            Self::Lab(args) => args.run(),
            Self::Pace(args) => args.run(),
            #[cfg(unix)]
            Self::Experiment(args) => block_on(args.run()),
            #[cfg(unix)]
            Self::Assign(args) => args.run(),
            #[cfg(unix)]
            Self::Outcomes(args) => block_on(args.run()),
            #[cfg(unix)]
            Self::Report(args) => block_on(args.run()),
            Self::Analyze(args) => args.run(),
            #[cfg(unix)]
            Self::Simulate(args) => block_on(args.run()),
            #[cfg(unix)]
            Self::Power(args) => block_on(args.run()),
            #[cfg(unix)]
            Self::Dashboard(args) => block_on(args.run()),
            #[cfg(unix)]
            Self::Export(args) => block_on(args.run()),
            #[cfg(unix)]
            Self::Ingest(args) => block_on(args.run()),
            #[cfg(unix)]
            Self::Database(args) => block_on(args.run()),
        }
    }
}

#[cfg(unix)]
fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    // Do not wait for leftover work, such as a replay for a dashboard that has closed.
    runtime.shutdown_background();
    result
}
