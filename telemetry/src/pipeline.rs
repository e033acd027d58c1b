//! The pipeline of `slackline-fleet`, with Postgres as a further destination.

use std::{path::Path, sync::Arc, time::Duration};

use slackline_fleet::{self as fleet, Limits};
use slackline_rows::{Counts, Sink};

use crate::{
    Database, Error, Receipt,
    ingest::Client,
    store::{Store, UnknownKeys},
    upkeep,
};

/// Where a [`Pipeline`] delivers.
pub struct Destination(Kind);

enum Kind {
    Database(Box<Writer>),
    Ingest(Client),
}

struct Writer {
    store: Store,
    /// Keeps a private cluster running.
    _handle: Database,
}

impl fleet::Destination for Writer {
    async fn deliver(&self, lines: Vec<u8>) -> Result<Receipt, fleet::Error> {
        let stored = self.store.lines(lines, UnknownKeys::Ignore).await;
        stored.map_err(|error| fleet::Error::Unreachable(error.to_string()))
    }

    async fn upkeep(&self) {
        upkeep::run(&self.store).await;
    }
}

impl Destination {
    /// Straight to Postgres. The pipeline then also does the database's upkeep.
    pub fn database(database: &Database) -> Self {
        Self(Kind::Database(Box::new(Writer {
            store: database.writer().twin(),
            _handle: database.clone(),
        })))
    }

    /// To `slackline ingest` at `url`, for a server that holds no database credentials.
    pub fn ingest(url: &str, token: &str) -> Result<Self, Error> {
        Ok(Self(Kind::Ingest(Client::new(url, token, None)?)))
    }

    /// As [`ingest`](Self::ingest), trusting the certificates in `pem` and not the public ones.
    pub fn ingest_trusting(url: &str, token: &str, pem: &[u8]) -> Result<Self, Error> {
        Ok(Self(Kind::Ingest(Client::new(url, token, Some(pem))?)))
    }

    /// The client of the ingest service, if that is the destination.
    pub fn client(&self) -> Option<&Client> {
        match &self.0 {
            Kind::Database(_) => None,
            Kind::Ingest(client) => Some(client),
        }
    }
}

/// Carries records to a [`Destination`] on threads of its own.
///
/// Dropping it writes what is queued to the spool, for the next process to deliver.
pub struct Pipeline(fleet::Pipeline);

impl Pipeline {
    /// Starts delivering, first whatever earlier processes left in `spool_folder`. Several
    /// processes can share the folder, if they share the destination.
    pub fn start(
        spool_folder: &Path,
        destination: Destination,
        limits: Limits,
    ) -> Result<Self, Error> {
        Ok(Self(match destination.0 {
            Kind::Database(writer) => fleet::Pipeline::start(spool_folder, *writer, limits),
            Kind::Ingest(client) => fleet::Pipeline::start(spool_folder, client, limits),
        }?))
    }

    /// Where the server hands records over. It never waits and never allocates.
    pub fn sink(&self) -> Arc<dyn Sink> {
        self.0.sink()
    }

    /// Where the window rows are.
    pub fn counts(&self) -> Counts {
        self.0.counts()
    }

    /// How many of the produced window rows were found in the spool at the start.
    pub fn recovered(&self) -> u64 {
        self.0.recovered()
    }

    /// Adds the `slackline_pipeline_…` series to `registry`.
    pub fn register(&self, registry: &prometheus::Registry) -> prometheus::Result<()> {
        self.0.register(registry)
    }

    /// Delivers all that was offered, unless `patience` passes with no progress. What is then
    /// still `waiting` is in the spool.
    pub async fn finish(self, patience: Duration) -> Counts {
        crate::error::blocking(move || self.0.finish(patience)).await
    }
}
