//! `slackline ingest`.

use std::{
    io::{self, Write},
    net::SocketAddr,
    path::PathBuf,
    time::Duration,
};

use slackline_http::Secret;
use slackline_telemetry::{control::Store, ingest, upkeep};

use crate::{
    exit::bad_input,
    flags::{archive::ArchiveArgs, database::DatabaseArgs, tls::TlsArgs, values},
    signals::Signals,
};

const MAX_TOKEN_FILE_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A port, or HOST:PORT.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7500", value_parser = values::address)]
    listen: SocketAddr,
    /// The token that senders must show. Prefer the variable: other users can read arguments
    #[arg(
        long,
        value_name = "TOKEN",
        env = "SLACKLINE_INGEST_TOKEN",
        hide_env_values = true
    )]
    token: Option<String>,
    /// A file of more tokens, one a line
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// How often to look for arms that do harm; 0 leaves that to the fleet's other processes
    #[arg(long, value_name = "N", default_value_t = 10)]
    guardrail_seconds: u32,
    #[command(flatten)]
    archive: ArchiveArgs,
    #[command(flatten)]
    tls: TlsArgs,
    #[command(flatten)]
    database: DatabaseArgs,
}

impl Args {
    fn tokens(&self) -> anyhow::Result<Vec<Secret>> {
        let mut tokens = Vec::new();
        if let Some(token) = &self.token {
            tokens.push(token.parse().map_err(bad_input)?);
        }
        if let Some(path) = &self.token_file {
            let listed = Secret::list_from_file(&values::read_file(path, MAX_TOKEN_FILE_BYTES)?);
            tokens.extend(listed.map_err(|why| bad_input(format!("{}: {why}", path.display())))?);
        }
        if tokens.is_empty() {
            return Err(bad_input(
                "the ingest service needs a token; set SLACKLINE_INGEST_TOKEN or give \
                 --token-file (`openssl rand -hex 24` makes one)",
            ));
        }
        Ok(tokens)
    }

    pub async fn run(self) -> anyhow::Result<()> {
        let (tokens, archive) = (self.tokens()?, self.archive.open()?);
        let listener = self.tls.listen(&[self.listen]).await?;
        let stop = Signals::catch()?.into_token();
        let database = self.database.open_lazily().await?;
        writeln!(io::stdout(), "Taking rows at {}/v1/rows", listener.url()?)?;

        let store = Store::new(database.pool().clone());
        // Before this process's own upkeep can delete anything.
        if archive.is_some()
            && let Err(error) = upkeep::start_archiving(database.pool()).await
        {
            tracing::warn!("archiving starts once the database answers: {error}");
        }
        let archiving = async {
            let Some(archive) = &archive else {
                return std::future::pending().await;
            };
            upkeep::keep_archiving(database.pool(), |pool, day| archive.write_day(pool, day)).await;
        };
        tokio::select! {
            () = archiving => {}
            () = ingest::serve(listener, database.clone(), tokens, stop) => {}
            () = store.watch_guardrails(Duration::from_secs(self.guardrail_seconds.into())) => {}
        }
        database.close().await;
        Ok(())
    }
}
