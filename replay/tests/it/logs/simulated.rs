//! A simulated link, the lines that ping prints for it, and checks on what is read.

use slackline_replay::import::{self, Capture, Options};

pub const HEADER: &str = "PING example.net (192.0.2.1) 56(84) bytes of data.\n";
pub const EPOCH_MS: f64 = 1_750_000_000e3;

/// The round trip of a request: from 30 to 37.8 ms.
pub fn rtt(request: u32) -> f64 {
    30.0 + f64::from(request * 7 % 40) / 5.0
}

pub fn reply(number: u32, ms: f64) -> String {
    format!("64 bytes from 192.0.2.1: icmp_seq={number} ttl=59 time={ms:.1} ms\n")
}

/// A line of `ping -D` for a request that left at `sent_ms`.
pub fn stamped(number: u32, sent_ms: f64, ms: f64) -> String {
    let seconds = (EPOCH_MS + sent_ms + ms) / 1e3;
    format!("[{seconds:.6}] {}", reply(number % 65_536, ms))
}

/// `ping` without stamps, for these requests.
pub fn replies(requests: impl IntoIterator<Item = u32>) -> String {
    let line = |request| reply(request % 65_536, rtt(request));
    requests.into_iter().map(line).collect()
}

/// `ping -D -i 0.01` for these requests.
pub fn every_10_ms(requests: impl IntoIterator<Item = u32>) -> String {
    let line = |request| stamped(request, f64::from(request) * 10.0, rtt(request));
    requests.into_iter().map(line).collect()
}

pub fn summary(sent: u32, received: u32, total_ms: u32) -> String {
    let loss = 100 - 100 * received / sent;
    format!(
        "\n--- example.net ping statistics ---\n\
         {sent} packets transmitted, {received} received, {loss}% packet loss, time {total_ms}ms\n"
    )
}

/// Samples, losses, and the interval to a tenth of a millisecond.
pub fn counts(capture: &Capture) -> (u64, u64, f64) {
    let facts = &capture.facts;
    let interval_ms = (facts.interval_ms * 10.0).round() / 10.0;
    (facts.samples, facts.lost, interval_ms)
}

/// Each link's name, samples and losses.
pub fn links(log: &str) -> Vec<(String, u64, u64)> {
    let all = import::read_all(log.as_bytes(), &Options::default()).unwrap();
    let link = |it: Capture| (it.link.unwrap(), it.facts.samples, it.facts.lost);
    all.into_iter().map(link).collect()
}

/// Asserts that the warnings, apart from that about coarse sampling, are one for each of `parts`.
#[track_caller]
pub fn assert_warns(capture: &Capture, parts: &[&str]) {
    let warnings = capture.warnings.iter();
    let warnings = Vec::from_iter(warnings.filter(|it| !it.contains("too coarse")));
    let has = |part: &&str| warnings.iter().any(|it| it.contains(part));
    let is_match = warnings.len() == parts.len() && parts.iter().all(has);
    assert!(is_match, "{warnings:#?}");
}
