//! `slackline ingest`.

use std::{
    fs::File,
    io::{self, Read, Write},
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use slackline_telemetry::control::Store;
use slackline_telemetry::ingest::Service;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    exit::bad_input,
    flags::{
        database::{DatabaseArgs, failure},
        values::address,
    },
    signals::asked_to_stop,
};

const MAX_TOKEN_FILE_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A port, or IP:PORT. It speaks plain HTTP: off loopback, put a TLS proxy in front
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7500", value_parser = address)]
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
    database: DatabaseArgs,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut tokens: Vec<_> = self
            .token
            .iter()
            .map(|token| token.trim().to_owned())
            .collect();
        if let Some(path) = &self.token_file {
            let unreadable = |cause| bad_input(format!("cannot read {}: {cause}", path.display()));
            tokens.extend(read_tokens(path).map_err(unreadable)?);
        }
        if tokens.is_empty() {
            return Err(bad_input(
                "the ingest service needs a token; set SLACKLINE_INGEST_TOKEN or give \
                 --token-file (`openssl rand -hex 24` makes one)",
            ));
        }
        let listener = TcpListener::bind(self.listen).await;
        let listener = listener
            .with_context(|| format!("cannot listen on {}; give another --listen", self.listen))?;
        let asked = asked_to_stop()?;
        let database = self.database.open_lazily().await?;
        let service = Service::new(&database, &tokens).map_err(failure)?;
        let interval = Duration::from_secs(self.guardrail_seconds.into());
        let guardrails = Some(interval).filter(|interval| !interval.is_zero());
        let (route, feeding) = Store::new(database.pool().clone()).feed(guardrails).await;
        let feeding = tokio::spawn(feeding);
        writeln!(
            io::stdout(),
            "Taking rows at http://{}/v1/rows",
            listener.local_addr()?
        )?;

        let stop = CancellationToken::new();
        let cancel = stop.clone();
        tokio::spawn(async move {
            asked.await;
            cancel.cancel();
        });
        let served = service.with_routes(route).serve(listener, stop).await;
        feeding.abort();
        database.close().await;
        Ok(served?)
    }
}

fn read_tokens(path: &Path) -> io::Result<Vec<String>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_TOKEN_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_TOKEN_FILE_BYTES {
        return Err(io::Error::other("it is over 1 MiB, which is the limit"));
    }
    Ok(tokens_in(&bytes))
}

fn tokens_in(file: &[u8]) -> Vec<String> {
    // Tokens are ASCII, so this undoes a byte-order mark and UTF-16.
    let marks = [&b"\xef\xbb\xbf"[..], b"\xff\xfe", b"\xfe\xff"];
    let file = marks
        .iter()
        .find_map(|mark| file.strip_prefix(*mark))
        .unwrap_or(file);
    let text = String::from_utf8_lossy(file).replace('\0', "");
    let lines = text.split(['\n', '\r']).map(str::trim);
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_file_reads_the_same_however_it_was_saved() {
        let text = "\u{feff}# Zürich\r\nfirst \r\n\r\nsecond";
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(tokens_in(text.as_bytes()), ["first", "second"]);
        assert_eq!(tokens_in(&utf16), ["first", "second"]);
    }
}
