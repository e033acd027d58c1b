//! Flags that say how a server's rows reach the database.

use std::{path::PathBuf, time::Duration};

use slackline_fleet::{Client, Destination, Limits, Pipeline};

use super::{
    database::{DatabaseArgs, failure, parse_size},
    tls::CleartextArgs,
};

#[derive(Clone, clap::Args)]
pub struct SpoolArgs {
    /// The most that waits on disk for the database; past it, new rows are dropped and counted
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = parse_size)]
    spool_limit: u64,
    /// Milliseconds that a finished row may wait in memory, where a kill would lose it
    #[arg(long, value_name = "MS", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(10..=60_000))]
    flush_interval: u64,
}

impl SpoolArgs {
    pub fn start(
        &self,
        database: &DatabaseArgs,
        destination: impl Destination,
    ) -> anyhow::Result<Pipeline> {
        let limits = Limits {
            spool_bytes: self.spool_limit,
            flush_interval: Duration::from_millis(self.flush_interval),
            ..Limits::default()
        };
        Pipeline::start(&database.folder()?.join("spool"), destination, limits).map_err(failure)
    }
}

#[derive(Clone, clap::Args)]
pub struct IngestArgs {
    /// Send rows to `slackline ingest` at this address, and use no database. Repeat it, or use
    /// commas, for further addresses of the service to try when one fails
    #[arg(
        long,
        value_name = "URL",
        env = "SLACKLINE_INGEST_URL",
        hide_env_values = true,
        requires = "ingest_token"
    )]
    ingest_url: Vec<String>,
    /// The token that it takes
    #[arg(
        long,
        value_name = "TOKEN",
        env = "SLACKLINE_INGEST_TOKEN",
        hide_env_values = true
    )]
    ingest_token: Option<String>,
    /// Certificates (PEM) to trust for it, in place of the public ones
    #[arg(long, value_name = "FILE", requires = "ingest_url")]
    ingest_ca: Option<PathBuf>,
}

impl IngestArgs {
    pub fn client(&self, cleartext: &CleartextArgs) -> anyhow::Result<Option<Client>> {
        let ([_, ..], Some(token)) = (&self.ingest_url[..], &self.ingest_token) else {
            return Ok(None);
        };
        let trust = cleartext.trust(self.ingest_ca.as_deref())?;
        let client = Client::with_trust(&self.ingest_url.join(","), token.trim(), &trust);
        client.map(Some).map_err(failure)
    }
}
