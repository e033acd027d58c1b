//! fping, which names the host on every line.

use super::{
    event::{Dialect, Event, Summary},
    words::{command, decimal, leading_decimal, pattern},
};
use crate::import::{capture::Format, requests::Fate};

pub const DIALECT: Dialect = Dialect {
    format: Format::Fping,
    name: "each request's time in ms",
    parse: |line, _| parse(line),
};

fn parse(line: &str) -> Option<Event<'_>> {
    let of_host = line.split_once(" : ").and_then(|(host, rest)| {
        // With -A -n, the address follows the name.
        let host = host.split(" (").next()?.split_whitespace().next_back()?;
        request(host, rest).or_else(|| summary(host, rest.trim_start()))
    });
    of_host.or_else(|| other(line))
}

/// `[7], 64 bytes, 33.9 ms (32.4 avg, 2% loss)` or `[8], timed out (32.4 avg, 2% loss)`
fn request<'a>(host: &'a str, text: &str) -> Option<Event<'a>> {
    let (before, rest) = text.split_once('[')?;
    let (number, rest) = rest.split_once("], ")?;
    let fate = if before.starts_with("duplicate") {
        Fate::Duplicate
    } else if rest.starts_with("timed out") {
        Fate::Lost
    } else {
        let (ms, unit) = leading_decimal(rest.split_once("bytes, ")?.1)?;
        unit.starts_with(" ms").then_some(Fate::Reply(ms))?
    };
    Some(Event::Request {
        host: Some(host),
        number: Some(number.parse().ok()?),
        fate,
    })
}

/// `xmt/rcv/%loss = 3/2/33%` from -c, or `33.9 - 34.1` from -C.
fn summary<'a>(host: &'a str, text: &str) -> Option<Event<'a>> {
    if let Some(counts) = pattern!(r"^xmt/rcv/%\w+ = ([0-9]+)/([0-9]+)/").captures(text) {
        let summary = Summary {
            sent: counts[1].parse().ok()?,
            received: counts[2].parse().ok()?,
            total_ms: None,
        };
        return Some(Event::Summary(Some(host), summary));
    }
    let times = text.split_whitespace().map(|word| match word {
        "-" => Some(None),
        _ => decimal(word).map(Some),
    });
    Some(Event::List(host, times.collect::<Option<_>>()?))
}

fn other(line: &str) -> Option<Event<'_>> {
    // Without a count, fping asks once. A script may do that in a loop.
    let once = pattern!(r"^(\S+) is (?:alive \(([0-9.,]+) ms\)|unreachable$)");
    let harmless = pattern!(
        r"^icmp .* for icmp echo sent to |error while sending ping|",
        r"^[0-9]+ (?:targets|alive|unreachable|unknown addresses|timeouts|(?:other )?icmp )|",
        r"round trip time\)$|elapsed real time\)$",
    );
    if let Some(parts) = once.captures(line) {
        let ms = parts.get(2).map(|ms| decimal(ms.as_str()).map(Fate::Reply));
        Some(Event::Request {
            host: Some(parts.get(1)?.as_str()),
            number: None,
            fate: ms.unwrap_or(Some(Fate::Lost))?,
        })
    } else if harmless.is_match(line) {
        Some(Event::Harmless)
    } else {
        let flag = pattern!(r" (?:-[a-z]*p ?|--period[ =])([0-9.]+)").captures(command(line)?);
        Some(Event::Command(flag.and_then(|it| decimal(&it[1]))))
    }
}
