//! Talks to the ingest service: sends it batches, and asks it for the experiments.

use std::{net::IpAddr, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use slackline_experiments::Config;
use ureq::{
    Agent,
    http::Uri,
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};

use crate::{
    Destination, Error, Snapshot, Source, blocking,
    follow::POLL_TIMEOUT,
    protocol::{Document, EXPERIMENTS_ROUTE, ROWS_ROUTE, Receipt, UNKNOWN_KEYS},
};

const MIN_TOKEN_BYTES: usize = 16;
/// The largest experiment file fits, even if JSON escapes all of it.
const MAX_DOCUMENT_BYTES: u64 = 8 * slackline_experiments::MAX_FILE_BYTES as u64;

/// A client of `slackline ingest`. Clones share its connections.
#[derive(Clone)]
pub struct Client {
    agent: Agent,
    /// The service's URL, without a route.
    base: String,
    authorization: String,
}

impl Client {
    /// `url` is the service's address, with or without the route. `roots` are certificates (PEM)
    /// to trust in place of the public ones. Nothing is sent yet.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a short token, a URL that is not HTTP, or `roots` with no certificate.
    pub fn new(url: &str, token: &str, roots: Option<&[u8]>) -> Result<Self, Error> {
        if token.len() < MIN_TOKEN_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Invalid(format!(
                "an ingest token needs {MIN_TOKEN_BYTES} or more ASCII characters and no space; \
                 `openssl rand -hex 24` makes one"
            )));
        }
        let base = url.trim_end_matches('/');
        let base = base.strip_suffix(ROWS_ROUTE).unwrap_or(base);
        // A query or a user name could hold a secret, and the URL appears in warnings.
        let uri = base.parse::<Uri>().unwrap_or_default();
        let host = uri.host().filter(|_| !base.contains(['?', '@']));
        let (Some(scheme @ ("http" | "https")), Some(host)) = (uri.scheme_str(), host) else {
            let problem = "the ingest URL is wrong; expected https://HOST or http://HOST:PORT";
            return Err(Error::Invalid(problem.into()));
        };
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_local = host == "localhost" || address.is_ok_and(|address| address.is_loopback());
        if scheme == "http" && !is_local {
            tracing::warn!("the token and players' ids go to {host} unencrypted; use https");
        }

        // sqlx uses ring too, and a second provider is a long build.
        #[allow(deprecated)]
        let mut tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        if let Some(pem) = roots {
            let certificate = |item| match item {
                PemItem::Certificate(certificate) => Some(certificate),
                _ => None,
            };
            let items = parse_pem(pem).map_while(Result::ok);
            let certificates: Vec<_> = items.filter_map(certificate).collect();
            if certificates.is_empty() {
                let problem = "the ingest CA file has no PEM certificate";
                return Err(Error::Invalid(problem.into()));
            }
            tls = tls.root_certs(RootCerts::new_with_certs(&certificates));
        }
        let mut config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(Duration::from_secs(120)));
        if is_local {
            config = config.proxy(None);
        }
        Ok(Self {
            agent: config.build().into(),
            base: base.to_owned(),
            authorization: format!("Bearer {token}"),
        })
    }

    /// The service as a source of experiments. `slackline experiment list` shows this process
    /// under the name `server`.
    pub fn source(&self, server: &str) -> Box<dyn Source> {
        Box::new(IngestSource {
            client: self.clone(),
            server: server.to_owned(),
            etag: None,
        })
    }

    /// Blocks until the service has stored `lines`, or has failed to.
    fn send(&self, lines: &[u8]) -> Result<Receipt, Error> {
        let url = format!("{}{ROWS_ROUTE}", self.base);
        let unreachable = |cause| Error::Unreachable(url.clone(), cause);
        let body = zstd::bulk::compress(lines, 1).map_err(|cause| unreachable(cause.into()))?;
        let mut request = (self.agent.post(&url))
            .header("authorization", &self.authorization)
            .header(UNKNOWN_KEYS, "ignore")
            .header("content-type", "application/x-ndjson")
            .header("content-encoding", "zstd");
        // A refusal that comes while a large body is still going out looks like a broken pipe.
        if body.len() > 64 << 10 {
            request = request.header("expect", "100-continue");
        }
        let mut response = request.send(&body[..]).map_err(unreachable)?;
        match response.status().as_u16() {
            // Only a receipt confirms the rows: a proxy's login page is a 200 too.
            200 => (response.body_mut().read_json()).or(Err(Error::NotIngest { url })),
            413 => self.send_halves(lines),
            status => Err(Error::Status { url, status }),
        }
    }

    /// Splits a batch for a proxy whose limit is below ours: nginx's is 1 MB unless it is raised.
    fn send_halves(&self, lines: &[u8]) -> Result<Receipt, Error> {
        let each: Vec<_> = lines.split_inclusive(|&byte| byte == b'\n').collect();
        if each.len() < 2 {
            let mut receipt = Receipt::default();
            let reason = format!("it is too large for {}", self.base);
            receipt.refuse(1, lines.starts_with(b"{\"window\""), &reason);
            return Ok(receipt);
        }
        let (first, second) = each.split_at(each.len() / 2);
        let mut receipt = self.send(&first.concat())?;
        receipt.add(self.send(&second.concat())?, first.len());
        Ok(receipt)
    }
}

impl Destination for Client {
    async fn deliver(&self, lines: Vec<u8>) -> Result<Receipt, Error> {
        let client = self.clone();
        blocking(move || client.send(&lines)).await
    }
}

#[derive(Clone)]
struct IngestSource {
    client: Client,
    server: String,
    /// Of the last good answer, so that the service need not send it again.
    etag: Option<String>,
}

impl IngestSource {
    fn fetch(&mut self, version: i64) -> Result<Option<Snapshot>, Error> {
        let url = format!("{}{EXPERIMENTS_ROUTE}", self.client.base);
        let mut request = (self.client.agent.get(&url))
            .query("server", &self.server)
            .query("version", version.to_string())
            .header("authorization", &self.client.authorization);
        if let Some(etag) = &self.etag {
            request = request.header("if-none-match", etag);
        }
        let request = request.config().timeout_global(Some(POLL_TIMEOUT)).build();
        let unreachable = |cause| Error::Unreachable(url.clone(), cause);
        let mut response = request.call().map_err(unreachable)?;
        let body = response.body_mut().with_config().limit(MAX_DOCUMENT_BYTES);
        let body = body.read_to_vec().map_err(unreachable)?;
        let document: Document = match response.status().as_u16() {
            200 => serde_json::from_slice(&body).or(Err(Error::NotIngest { url }))?,
            304 => return Ok(None),
            status => return Err(Error::Status { url, status }),
        };
        let snapshot = document.try_into()?;
        let etag = response.headers().get("etag");
        self.etag = etag.and_then(|etag| etag.to_str().ok()).map(str::to_owned);
        Ok(Some(snapshot))
    }
}

impl Source for IngestSource {
    fn poll<'a>(
        &'a mut self,
        version: i64,
        file: Option<(&'a str, &'a Config)>,
    ) -> BoxFuture<'a, Result<Option<Snapshot>, Error>> {
        Box::pin(async move {
            if file.is_some() {
                let problem = "the ingest service takes no experiment file";
                return Err(Error::Invalid(problem.into()));
            }
            // Works on a copy, so that a poll which is given up on leaves no ETag behind.
            let mut copy = self.clone();
            let fetched;
            (fetched, *self) = blocking(move || (copy.fetch(version), copy)).await;
            fetched
        })
    }
}
