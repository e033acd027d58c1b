//! What `irtt client` prints to the console.

use super::{
    event::{Dialect, Event, Summary},
    words::{command, leading_decimal, pattern},
};
use crate::import::{capture::Format, irtt::Leg, requests::Fate};

pub const DIALECT: Dialect = Dialect {
    format: Format::Irtt,
    name: "console output by sequence number",
    parse,
};

const NO_LEG: &str = "have no one-way delay, or one from clocks that were not in step; use the \
                      round trip, with --measure round-trip";

fn parse(line: &str, leg: Leg) -> Option<Event<'_>> {
    request(line, leg).or_else(|| other(line))
}

/// `seq=7 rtt=1.01ms rd=53.8µs sd=956µs ipdv=n/a`, or `DUP! seq=7`
fn request(line: &str, leg: Leg) -> Option<Event<'_>> {
    let field = |key| line.split(' ').find_map(|word| word.strip_prefix(key));
    let number = Some(field("seq=")?.parse().ok()?);
    let fate = if line.starts_with("dup!") {
        Fate::Duplicate
    } else {
        // Other tools print `seq` and `rtt` too, but not side by side.
        let is_irtt = line
            .split_once("seq=")?
            .1
            .split(' ')
            .nth(1)?
            .starts_with("rtt=");
        let rtt = duration_ms(field("rtt=").filter(|_| is_irtt)?)?;
        let ms = match leg {
            Leg::Both => Some(rtt),
            Leg::Up => field("sd=").and_then(duration_ms),
            Leg::Down => field("rd=").and_then(duration_ms),
        };
        ms.filter(|&ms| ms <= rtt)
            .map_or(Fate::Unmeasured(NO_LEG), Fate::Reply)
    };
    let host = None;
    Some(Event::Request { host, number, fate })
}

/// A duration as Go prints it: `53.8µs` or `1m30s`.
fn duration_ms(mut text: &str) -> Option<f64> {
    let mut total = None;
    while !text.is_empty() {
        let (count, rest) = leading_decimal(text)?;
        text = rest.trim_start_matches(|c: char| !c.is_ascii_digit());
        let unit_ms = match rest.strip_suffix(text)? {
            "h" => 3_600e3,
            "m" if !text.is_empty() => 60e3,
            "s" => 1e3,
            "ms" => 1.0,
            "ns" => 1e-6,
            // What becomes of "µ" depends on the console's code page.
            unit if unit.ends_with('s') && (!unit.is_ascii() || unit.starts_with(['u', '?'])) => {
                1e-3
            }
            _ => return None,
        };
        *total.get_or_insert(0.0) += count * unit_ms;
    }
    total
}

fn other(line: &str) -> Option<Event<'_>> {
    let harmless = pattern!(
        r"^(?:\[\S+\] )?\[(?:connected|waitforpackets|serverrestriction)\]|^min +mean|",
        r"^(?:rtt|(?:send|receive) (?:delay|ipdv)|ipdv \(jitter\)|send call time|timer error|",
        r"server proc\. time)  |^(?:server packets received|bytes sent/received|send/receive rate|",
        r"packet length|timer stats|late \(out-of-order\) pkts|\*+ duplicate packets):",
    );
    if let Some(host) = line.strip_prefix("[connecting] connecting to ") {
        Some(Event::Start {
            host,
            address: None,
            first: Some(0),
        })
    } else if let Some(parts) = pattern!(r"^duration: (\S+) \(wait (\S+)\)").captures(line) {
        Some(Event::Duration(
            duration_ms(&parts[1])? - duration_ms(&parts[2])?,
        ))
    } else if let Some(counts) =
        pattern!(r"^packets sent/received: ([0-9]+)/([0-9]+)").captures(line)
    {
        let summary = Summary {
            sent: counts[1].parse().ok()?,
            received: counts[2].parse().ok()?,
            total_ms: None,
        };
        Some(Event::Summary(None, summary))
    } else if harmless.is_match(line) {
        Some(Event::Harmless)
    } else {
        let flag = pattern!(r" -i[ =]?(\S+)").captures(command(line)?);
        Some(Event::Command(flag.and_then(|it| duration_ms(&it[1]))))
    }
}
