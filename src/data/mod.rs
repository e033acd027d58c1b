//! Commands that look after the stored data, and the flags by which all others find it.

mod database;
mod export;
mod flags;
mod ingest;

use tokio::signal::unix::{SignalKind, signal};

pub use flags::{DatabaseArgs, IngestArgs, SpoolArgs, failure, parse_time};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write stored rows to a Parquet file
    Export(export::Export),
    /// Take rows over HTTP from servers that hold no database credentials
    Ingest(ingest::Ingest),
    /// Look after the database: status, retention, deleting a player, a read-only role
    Database(database::Upkeep),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        if matches!(self, Self::Ingest(_)) {
            crate::heap::return_large_buffers();
        }
        tokio::runtime::Runtime::new()?.block_on(async {
            match self {
                Self::Export(command) => command.run().await,
                Self::Ingest(command) => command.run().await,
                Self::Database(command) => command.run().await,
            }
        })
    }
}

/// From this call on, Ctrl-C and SIGTERM complete the future and do not kill the process.
fn asked_to_stop() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
