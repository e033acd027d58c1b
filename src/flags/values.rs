//! Parsers for the values that flags take.

use std::{
    fs::File,
    io::Read,
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    ops::RangeInclusive,
    path::Path,
    time::Duration,
};

#[cfg(unix)]
pub use slackline_analysis::research::flags::duration;
pub use slackline_analysis::research::flags::share;
#[cfg(unix)]
use slackline_gameserver::Bot;
#[cfg(unix)]
use slackline_http::Secret;
use slackline_throttle::PolicySpec;

use crate::exit::bad_input;

const MAX_SECRET_FILE_BYTES: usize = 4 << 10;
const MAX_SECRET_BYTES: usize = 512;

fn number(text: &str, range: RangeInclusive<f64>, what: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|it| range.contains(it));
    number.ok_or_else(|| format!("expected {what} from {} to {}", range.start(), range.end()))
}

/// Up to a year.
pub fn seconds(text: &str) -> Result<Duration, String> {
    number(text, 0.0..=31_536_000.0, "seconds").map(Duration::from_secs_f64)
}

pub fn match_size(text: &str) -> Result<usize, String> {
    let max = slackline_game::MAX_SEATS;
    let size = text.parse().ok().filter(|size| (1..=max).contains(size));
    size.ok_or_else(|| format!("expected 1 to {max} players"))
}

pub fn snapshot_rate(text: &str) -> Result<f64, String> {
    number(text, 2.0..=64.0, "snapshots a second")
}

pub fn row_seconds(text: &str) -> Result<Duration, String> {
    number(text, 0.1..=60.0, "seconds").map(Duration::from_secs_f64)
}

#[cfg(unix)]
pub fn frame_rate(text: &str) -> Result<f64, String> {
    let (min, max) = Bot::FRAME_RATES;
    number(text, min..=max, "frames a second")
}

/// The loopback address that `PORT`, `:PORT` or `localhost:PORT` stands for.
fn loopback(text: &str) -> Option<SocketAddr> {
    let port = text.strip_prefix("localhost").unwrap_or(text);
    let port = port.trim_start_matches(':').parse().ok()?;
    Some((Ipv4Addr::LOCALHOST, port).into())
}

/// An address to listen on: `HOST:PORT`, or a port alone for loopback.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = loopback(text).or_else(|| text.to_socket_addrs().ok()?.next());
    address.ok_or("expected a port or HOST:PORT, like 7300 or 0.0.0.0:7300")
}

/// A server's HTTP address, with or without `http://`.
#[cfg(unix)]
pub fn server_url(text: &str) -> Result<String, String> {
    let url = match loopback(text) {
        Some(address) => format!("http://{address}"),
        None if text.contains("://") => text.to_owned(),
        None => format!("http://{text}"),
    };
    let is_http = |uri: axum::http::Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    let fits = url.parse().is_ok_and(is_http);
    fits.then_some(url)
        .ok_or_else(|| "expected an address such as http://127.0.0.1:7400".to_owned())
}

/// A file's bytes, unless there are more than `limit`.
pub fn read_file(path: &Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let read =
        File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    match read {
        Ok(length) if length <= limit => Ok(bytes),
        Ok(_) => Err(bad_input(format!(
            "{name} is over the limit of {limit} bytes"
        ))),
        Err(cause) => Err(bad_input(format!("cannot read {name}: {cause}"))),
    }
}

/// The game server's secret, from `--secret-file`.
#[cfg(unix)]
pub fn secret(path: Option<&Path>) -> anyhow::Result<Option<Secret>> {
    let Some(path) = path else { return Ok(None) };
    match Secret::from_file(&read_file(path, MAX_SECRET_FILE_BYTES)?) {
        Ok(secret) if secret.reveal().len() <= MAX_SECRET_BYTES => Ok(Some(secret)),
        _ => Err(bad_input(format!(
            "--secret-file {}: a secret is 16 to {MAX_SECRET_BYTES} visible ASCII characters with no \
             space; make one with `openssl rand -hex 32`",
            path.display()
        ))),
    }
}

/// A policy, with the model file that it names.
pub fn loaded_policy(text: &str) -> Result<PolicySpec, String> {
    slackline_analysis::research::load::policy(text).map_err(|error| error.to_string())
}

/// A share that a confidence or a power can be.
pub fn probability(text: &str) -> Result<f64, &'static str> {
    let share = share(text).ok().filter(|share| (0.5..1.0).contains(share));
    share.ok_or("expected at least 50% and below 100%, such as 0.9 or 90%")
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    number(text, f64::MIN_POSITIVE..=f64::MAX, "").or(Err("expected a number above 0"))
}

/// `KEY=VALUE`.
pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').ok_or("expected a name, = and a value");
    pair.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
}

/// A rate from 1 to 1,000 a second.
pub fn rate(text: &str) -> Result<f64, String> {
    let (text, what) = (text.to_lowercase(), "a number of times a second,");
    number(text.trim_end_matches("hz"), 1.0..=1000.0, what)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_addresses_stay_on_loopback() {
        for text in ["7400", ":7400", "localhost:7400", "127.0.0.1:7400"] {
            assert_eq!(address(text).unwrap().to_string(), "127.0.0.1:7400");
            assert_eq!(server_url(text).unwrap(), "http://127.0.0.1:7400");
        }
        assert_eq!(address("[::1]:7400").unwrap().to_string(), "[::1]:7400");
        assert!(address("70000").is_err() && server_url("udp://localhost:1").is_err());
    }

    #[test]
    fn numbers_that_are_none_are_refused() {
        for text in ["NaN", "inf", "-1", "", "1e99"] {
            assert!(seconds(text).is_err() && share(text).is_err() && frame_rate(text).is_err());
        }
    }
}
