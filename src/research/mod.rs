//! Commands that study captures offline.

mod inspect;
pub mod model;
pub mod print;
pub mod reading;
mod recorded;
mod replay;
mod source;
mod sweep;
mod train;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Replay policies on captures or recordings, and print what each would have cost
    Replay(replay::Args),
    /// Describe captures: counts, percentiles, and the kind of signal
    Inspect(inspect::Args),
    /// Find the best policy for captures, and write a report and an experiment for it
    Sweep(sweep::Args),
    /// Train a model for the forecast policy, or judge training by cross-validation
    Train(train::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Replay(args) => args.run(),
            Self::Inspect(args) => args.run(),
            Self::Sweep(args) => args.run(),
            Self::Train(args) => args.run(),
        }
    }
}
