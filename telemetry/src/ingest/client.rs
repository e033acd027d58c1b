//! Sends batches to the ingest route.

use std::{net::IpAddr, sync::Arc, time::Duration};

use ureq::{
    Agent,
    http::Uri,
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};

use super::{ROUTE, UNKNOWN_KEYS, check_token};
use crate::{Error, Receipt};

#[derive(Clone)]
pub(crate) struct Client {
    agent: Agent,
    url: String,
    authorization: String,
}

impl Client {
    /// `url` is the service's address, with or without the route.
    pub(crate) fn new(url: &str, token: &str, roots: Option<&[u8]>) -> Result<Self, Error> {
        check_token(token)?;
        let base = url.trim_end_matches('/');
        let url = format!("{}{ROUTE}", base.strip_suffix(ROUTE).unwrap_or(base));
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
            authorization: format!("Bearer {token}"),
        })
    }

    /// Blocks until the service has stored `lines`, or has failed to.
    pub(crate) fn send(&self, lines: &[u8]) -> Result<Receipt, Error> {
        let url = &self.url;
        let unreachable =
            |cause: ureq::Error| Error::Unreachable(format!("cannot reach {url}: {cause}"));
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
            401 | 403 => Err(Error::Refused(format!(
                "{url} does not take this ingest token"
            ))),
            413 => self.send_halves(lines),
            _ => Err(Error::Unreachable(format!("{url} answered {status}"))),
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
