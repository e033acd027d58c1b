//! Flags that keep tokens and ids from crossing a network in clear.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use clap::builder::BoolishValueParser;
use slackline_fleet::Trust;
use slackline_http::{Listener, Security};
use tokio::net::TcpListener;

use super::values::read_file;
use crate::exit::bad_input;

/// Several times the bundle of all public roots.
const MAX_PEM_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct CleartextArgs {
    /// Let tokens and players' ids pass to or from other machines over plain HTTP: behind a TLS
    /// proxy, or on a network that you trust
    #[arg(long, env = "SLACKLINE_ALLOW_CLEARTEXT", value_parser = BoolishValueParser::new())]
    allow_cleartext: bool,
}

impl CleartextArgs {
    /// For a sender, which trusts the certificates in the file `roots`, or else the public ones.
    pub fn trust(&self, roots: Option<&Path>) -> anyhow::Result<Trust> {
        let read = |path| read_file(path, MAX_PEM_BYTES);
        Ok(Trust {
            roots: roots.map(read).transpose()?,
            allow_cleartext: self.allow_cleartext,
        })
    }
}

#[derive(clap::Args)]
pub struct TlsArgs {
    /// Serve HTTPS with this certificate chain (PEM). Off loopback, this or --allow-cleartext is
    /// required
    #[arg(
        long,
        value_name = "FILE",
        env = "SLACKLINE_TLS_CERT_FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,
    /// Its private key (PEM)
    #[arg(
        long,
        value_name = "FILE",
        env = "SLACKLINE_TLS_KEY_FILE",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    pub cleartext: CleartextArgs,
}

impl TlsArgs {
    pub fn security(&self) -> anyhow::Result<Security> {
        let Some((chain, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) else {
            return Ok(match self.cleartext.allow_cleartext {
                true => Security::Cleartext,
                false => Security::Loopback,
            });
        };
        let read = |path: &Path| read_file(path, MAX_PEM_BYTES);
        Security::tls(&read(chain)?, &read(key)?).map_err(|why| {
            let (chain, key) = (chain.display(), key.display());
            bad_input(format!("--tls-cert {chain} --tls-key {key}: {why}"))
        })
    }

    /// Listens on the first free one of `addresses`, which came from `--listen`.
    pub async fn listen(&self, addresses: &[SocketAddr]) -> anyhow::Result<Listener> {
        let security = self.security()?;
        for &address in addresses {
            security.check(address).map_err(bad_input)?;
        }
        let socket = TcpListener::bind(addresses).await.map_err(|cause| {
            let address = addresses[0];
            bad_input(format!(
                "cannot listen on {address} ({cause}); give another address with --listen"
            ))
        })?;
        Ok(Listener { socket, security })
    }
}
