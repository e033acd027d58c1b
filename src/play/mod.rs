//! Commands that run a game.

mod bots;
mod demo;
mod game;
mod links;
mod progress;
mod pseudonyms;
pub mod rules;
mod serve;
mod signals;
mod values;

pub use bots::usual_frame_rate;
pub use values::address;

use crate::format::ReportFormat as Format;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a live experiment on this machine: a database, a server, a dashboard and 100 bots
    Demo(Box<demo::Args>),
    /// Run the game server
    Serve(Box<serve::Args>),
    /// Run real clients behind simulated links against a game server
    Bots(Box<bots::Args>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        if matches!(self, Self::Serve(_)) {
            crate::heap::return_large_buffers();
        }
        let runtime = tokio::runtime::Runtime::new()?;
        match self {
            Self::Demo(args) => runtime.block_on(args.run()),
            Self::Serve(args) => runtime.block_on(args.run()),
            Self::Bots(args) => runtime.block_on(args.run()),
        }
    }
}
