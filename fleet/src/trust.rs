//! What a sender asks of a connection before it puts a token or a player's id on it.

use std::{net::IpAddr, sync::Arc};

use ureq::{
    Agent,
    config::ConfigBuilder,
    http::Uri,
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
    typestate::AgentScope,
};

use crate::Error;

/// Whom a sender trusts. By default that is this machine, and HTTPS under the public authorities.
///
/// ```
/// let trust = slackline_fleet::Trust::default();
/// assert!(trust.agent("https://ingest.example").is_ok());
/// assert!(trust.agent("http://ingest.example").is_err());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// A PEM file of certificates to trust in place of the public ones.
    pub roots: Option<Vec<u8>>,
    /// Whether plain HTTP may go to another machine.
    pub allow_cleartext: bool,
}

impl Trust {
    /// The settings of an HTTP client for `url`, which uses no proxy, follows no redirect, and
    /// takes any status for an answer. Nothing is looked up or sent.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a URL that is not HTTP or that would carry secrets in clear, and for
    /// `roots` with no certificate.
    pub fn agent(&self, url: &str) -> Result<ConfigBuilder<AgentScope>, Error> {
        // A query or a user name could hold a secret, and the URL appears in warnings.
        let uri = url.parse::<Uri>().unwrap_or_default();
        let host = uri.host().filter(|_| !url.contains(['?', '@']));
        let (Some(scheme @ ("http" | "https")), Some(host)) = (uri.scheme_str(), host) else {
            let problem = "the URL is wrong; expected https://HOST or http://127.0.0.1:PORT";
            return Err(Error::Invalid(problem.into()));
        };
        if scheme == "http" && !is_loopback(host) && !self.allow_cleartext {
            return Err(Error::Invalid(format!(
                "tokens and players' ids would go to {host} in clear; use https:// and start that \
                 service with --tls-cert and --tls-key. On a network that you trust, add \
                 --allow-cleartext or set SLACKLINE_ALLOW_CLEARTEXT=1"
            )));
        }
        #[allow(deprecated, reason = "ring is built already; aws-lc is a long C build")]
        let mut tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        if let Some(file) = &self.roots {
            tls = tls.root_certs(read_roots(file)?);
        }
        Ok(Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false))
    }
}

fn read_roots(file: &[u8]) -> Result<RootCerts, Error> {
    let certificate = |item| match item {
        PemItem::Certificate(certificate) => Some(certificate),
        _ => None,
    };
    let text = encoding_rs::UTF_8.decode(file).0;
    let items = parse_pem(text.as_bytes()).map_while(Result::ok);
    let certificates: Vec<_> = items.filter_map(certificate).collect();
    if certificates.is_empty() {
        return Err(Error::Invalid("the CA file has no PEM certificate".into()));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}

/// The address that a URL's host spells out, if it is not a name.
pub(crate) fn literal_address(host: &str) -> Option<IpAddr> {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    address.ok().map(|address| address.to_canonical())
}

/// Decided by the spelling alone, since what a name resolves to can change.
pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || literal_address(host).is_some_and(|it| it.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_unless_it_is_asked_for() {
        let asked = Trust {
            allow_cleartext: true,
            ..Trust::default()
        };
        for (url, is_safe) in [
            ("http://127.0.0.2:7500", true),
            ("HTTP://LocalHost", true),
            ("http://[::1]:7500", true),
            ("http://[::ffff:127.0.0.1]", true),
            ("https://192.0.2.1", true),
            ("HTTP://192.0.2.1", false),
            ("http://[2001:db8::1]", false),
            ("http://localhost.example", false),
            ("http://127.0.0.1.example", false),
        ] {
            assert_eq!(Trust::default().agent(url).is_ok(), is_safe, "{url}");
            assert!(asked.agent(url).is_ok(), "{url}");
        }
    }
}
