//! Talks to the ingest service: sends it batches, and asks it for the experiments.

use std::{net::IpAddr, sync::Arc, time::Duration};

use ureq::{
    Agent,
    http::{StatusCode, Uri},
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};

use crate::{Error, Receipt, feed::EXPERIMENTS_ROUTE};

/// Where the ingest service takes rows.
pub const ROUTE: &str = "/v1/rows";
/// With the value `ignore`, this header lets a later version's records in, less their new keys.
pub const UNKNOWN_KEYS: &str = "slackline-unknown-keys";
const SHORTEST_TOKEN: usize = 16;
/// How long the service may take to give the experiments.
const PATIENCE: Duration = Duration::from_secs(3);
/// The largest experiment file fits, even if JSON escapes all of it.
const MAX_DOCUMENT_BYTES: u64 = 8 * slackline_experiments::MAX_FILE_BYTES as u64;

/// A client of `slackline ingest`. Clones share its connections.
#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: String,
    experiments_url: String,
    authorization: String,
}

/// A body, with the tag that names it.
type Tagged = (Vec<u8>, Option<String>);

/// Refuses a token that is easy to guess, or that a header cannot hold.
pub fn check_token(token: &str) -> Result<(), Error> {
    if token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "an ingest token needs {SHORTEST_TOKEN} or more ASCII characters and no space; \
         `openssl rand -hex 24` makes one"
    )))
}

impl Client {
    /// `url` is the service's address, with or without the route. `roots` are certificates (PEM)
    /// to trust in place of the public ones.
    pub fn new(url: &str, token: &str, roots: Option<&[u8]>) -> Result<Self, Error> {
        check_token(token)?;
        let base = url.trim_end_matches('/');
        let base = base.strip_suffix(ROUTE).unwrap_or(base);
        let url = format!("{base}{ROUTE}");
        let uri = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| uri.query().is_none() && !url.contains('@'));
        let parts = uri
            .as_ref()
            .and_then(|uri| uri.scheme_str().zip(uri.host()));
        let Some((scheme @ ("http" | "https"), host)) = parts else {
            let problem = "the ingest URL is wrong; expected https://HOST or http://HOST:PORT";
            return Err(Error::Invalid(problem.into()));
        };
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_local = host == "localhost" || address.is_ok_and(|address| address.is_loopback());
        if scheme == "http" && !is_local {
            tracing::warn!("the token and players' ids go to {host} unencrypted; use https");
        }

        #[allow(
            deprecated,
            reason = "sqlx uses ring too, and a second provider is a long build"
        )]
        let mut tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        if let Some(pem) = roots {
            let certificate = |item| match item {
                PemItem::Certificate(certificate) => Some(certificate),
                _ => None,
            };
            let certificates: Vec<_> = parse_pem(pem)
                .map_while(Result::ok)
                .filter_map(certificate)
                .collect();
            if certificates.is_empty() {
                return Err(Error::Invalid(
                    "the ingest CA file has no PEM certificate".into(),
                ));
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
            url,
            experiments_url: format!("{base}{EXPERIMENTS_ROUTE}"),
            authorization: format!("Bearer {token}"),
        })
    }

    /// Blocks until the service has stored `lines`, or has failed to.
    pub(crate) fn send(&self, lines: &[u8]) -> Result<Receipt, Error> {
        let url = &self.url;
        let unreachable = |cause| unreachable(url, cause);
        let body = zstd::bulk::compress(lines, 1).map_err(|cause| unreachable(cause.into()))?;
        let mut request = (self.agent.post(url))
            .header("authorization", &self.authorization)
            .header(UNKNOWN_KEYS, "ignore")
            .header("content-type", "application/x-ndjson")
            .header("content-encoding", "zstd");
        // A refusal that comes while a large body is still going out looks like a broken pipe.
        if body.len() > 64 << 10 {
            request = request.header("expect", "100-continue");
        }
        let mut response = request.send(&body[..]).map_err(unreachable)?;
        let status = response.status();
        match status.as_u16() {
            // Anything but a receipt, such as a proxy's login page, confirms nothing.
            200 => response.body_mut().read_json().map_err(|_| {
                Error::Refused(format!(
                    "{url} answered, but not as `slackline ingest` does"
                ))
            }),
            413 => self.send_halves(lines),
            _ => Err(refusal(url, status)),
        }
    }

    /// Blocks until the service has given the configuration, or `None` if `tag` still names it.
    pub(crate) fn experiments(
        &self,
        server: &str,
        version: i64,
        tag: Option<&str>,
    ) -> Result<Option<Tagged>, Error> {
        let url = &self.experiments_url;
        let unreachable = |cause| unreachable(url, cause);
        let mut request = (self.agent.get(url))
            .query("server", server)
            .query("version", version.to_string())
            .header("authorization", &self.authorization);
        if let Some(tag) = tag {
            request = request.header("if-none-match", tag);
        }
        let request = request.config().timeout_global(Some(PATIENCE)).build();
        let mut response = request.call().map_err(unreachable)?;
        let tag = response.headers().get("etag");
        let tag = tag.and_then(|tag| tag.to_str().ok()).map(str::to_owned);
        let body = response.body_mut().with_config().limit(MAX_DOCUMENT_BYTES);
        let body = body.read_to_vec().map_err(unreachable)?;
        match response.status().as_u16() {
            200 => Ok(Some((body, tag))),
            304 => Ok(None),
            404 => Err(Error::Refused(format!(
                "{url} is not there; check that this is the address of `slackline ingest`, and that \
                 any proxy passes the route"
            ))),
            _ => Err(refusal(url, response.status())),
        }
    }

    /// For a proxy whose limit is below ours: nginx's is 1 MB unless it is raised.
    fn send_halves(&self, lines: &[u8]) -> Result<Receipt, Error> {
        let each: Vec<_> = lines.split_inclusive(|&byte| byte == b'\n').collect();
        if each.len() < 2 {
            let mut receipt = Receipt::default();
            let reason = format!("it is too large for {}", self.url);
            receipt.refuse(1, lines.starts_with(b"{\"window\""), &reason);
            return Ok(receipt);
        }
        let (first, second) = each.split_at(each.len() / 2);
        let mut receipt = self.send(&first.concat())?;
        receipt.add(self.send(&second.concat())?, first.len());
        Ok(receipt)
    }
}

fn unreachable(url: &str, cause: ureq::Error) -> Error {
    Error::Unreachable(format!("cannot reach {url}: {cause}"))
}

fn refusal(url: &str, status: StatusCode) -> Error {
    match status.as_u16() {
        401 | 403 => Error::Refused(format!("{url} does not take this ingest token")),
        _ => Error::Unreachable(format!("{url} answered {status}")),
    }
}
