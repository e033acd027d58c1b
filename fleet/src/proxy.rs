//! Which proxy the environment names for a URL.
//!
//! ureq's own choice takes the first variable that is set, whatever the URL's scheme.

use std::net::IpAddr;

use ureq::{Proxy, ProxyProtocol, http::Uri};

use crate::{
    Error,
    trust::{is_loopback, literal_address},
};

/// `variable` reads the environment.
pub(crate) fn choose(
    url: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, Error> {
    let read = |name: &str| {
        [name.to_owned(), name.to_uppercase()]
            .into_iter()
            .filter_map(|name| Some((variable(&name)?.trim().to_owned(), name)))
            .find(|(value, _)| !value.is_empty())
    };
    let (own_variable, usual_port) = match url.scheme_str() {
        Some("https") => ("https_proxy", 443),
        _ => ("http_proxy", 80),
    };
    let host = url.host().unwrap_or_default().to_lowercase();
    let port = url.port_u16().unwrap_or(usual_port);
    let exceptions = read("no_proxy").unwrap_or_default().0.to_lowercase();
    let mut exceptions = exceptions.split([',', ' ']).filter(|it| !it.is_empty());
    if is_loopback(&host) || exceptions.any(|exception| covers(exception, &host, port)) {
        return Ok(None);
    }
    let Some((value, name)) = read(own_variable).or_else(|| read("all_proxy")) else {
        return Ok(None);
    };
    let is_http = |it: &Proxy| matches!(it.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    // The value is not quoted, since it may hold a password.
    let wrong = format!("{name} is not an HTTP proxy's URL; correct it, or add {host} to NO_PROXY");
    let proxy = Proxy::new(&value).ok().filter(is_http);
    proxy.map(Some).ok_or(Error::Invalid(wrong))
}

/// Whether one entry of `NO_PROXY` stands for this host and port.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    let without_port = entry.strip_suffix(&format!(":{port}"));
    let entry = without_port.unwrap_or(entry);
    if let Some(address) = literal_address(host) {
        return is_in_network(address, entry).unwrap_or(false);
    }
    let domain = entry.trim_start_matches('*').trim_matches('.');
    let subdomain = host.trim_end_matches('.').strip_suffix(domain);
    subdomain.is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
}

/// `network` is an address, with or without `/BITS`. `None` if it is not, or is of the other family.
fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (base, bits) = network.split_once('/').unwrap_or((network, "128"));
    let (same_bits, width) = match (address, literal_address(base)?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 32),
        (IpAddr::V6(a), IpAddr::V6(b)) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 128),
        _ => return None,
    };
    Some(same_bits >= bits.parse::<u32>().ok()?.min(width))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The proxy's host, or `direct`, under settings such as `A=1;B=2`.
    fn chosen(url: &str, settings: &str) -> String {
        let variable = |name: &str| {
            let mut pairs = settings.split(';').filter_map(|pair| pair.split_once('='));
            Some(pairs.find(|pair| pair.0 == name)?.1.to_owned())
        };
        match choose(&url.parse().unwrap(), variable) {
            Ok(proxy) => proxy.map_or("direct".into(), |proxy| proxy.host().into()),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn each_scheme_has_its_own_variable() {
        for (url, settings, expected) in [
            ("http://i.example", "HTTPS_PROXY=p:1", "direct"),
            ("https://i.example", "HTTP_PROXY=p:1", "direct"),
            ("https://i.example", "HTTPS_PROXY=p:1;ALL_PROXY=q:1", "p"),
            ("http://i.example", "HTTP_PROXY=p:1;http_proxy=q:1", "q"),
            ("http://i.example", "http_proxy= ;all_proxy=http://q", "q"),
            ("http://localhost:7500", "ALL_PROXY=p:1", "direct"),
        ] {
            assert_eq!(chosen(url, settings), expected, "{url} {settings}");
        }
        let refusal = chosen("https://i.example", "ALL_PROXY=socks5://u:hush@p");
        assert!(refusal.contains("ALL_PROXY") && !refusal.contains("hush"));
    }

    #[test]
    fn no_proxy_takes_domains_addresses_and_networks() {
        for (host, list, expected) in [
            ("a.corp.example", "other, CORP.example", "direct"),
            ("corp.example", ".corp.example", "direct"),
            ("a.corp.example", "*.corp.example", "direct"),
            ("acorp.example", "corp.example", "p"),
            ("a.example:7500", "a.example:7500", "direct"),
            ("a.example:7500", "a.example:80", "p"),
            ("192.0.2.129", "192.0.2.128/25", "direct"),
            ("192.0.2.127", "192.0.2.128/25,2.127,192.0.2.12", "p"),
            ("192.0.2.1", "192.0.2.1", "direct"),
            ("[2001:db8::1]", "2001:db8::/32", "direct"),
            ("a.example", "*", "direct"),
        ] {
            let settings = format!("ALL_PROXY=p:1;NO_PROXY={list}");
            let url = format!("https://{host}");
            assert_eq!(chosen(&url, &settings), expected, "{host} {list}");
        }
    }
}
