//! Commands that look after the stored data, and the flags by which all others find it.

#[allow(dead_code)]
mod flags;

#[allow(unused_imports)]
pub use flags::{DatabaseArgs, IngestArgs, SpoolArgs, failure, parse_time};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {}
    }
}
