//! `ping` on Linux, BusyBox, macOS and the BSDs, in any language. Its requests have numbers.

use super::{
    event::{Dialect, Event, Summary},
    words::{addresses, command, decimal, pattern, round_trip},
};
use crate::import::{capture::Format, requests::Fate};

pub const DIALECT: Dialect = Dialect {
    format: Format::Ping,
    name: "Unix, `time` in ms by sequence number",
    parse: |line, _| parse(line),
};

const TRUNCATED: &str = "are truncated and have no time: the host answers with fewer bytes than \
                         it gets. Use a smaller -s, or another host";
const NO_TIME: &str = "have no time: the line is cut off, or -s is under 16 bytes";
const ZERO: &str = "have a time of 0.000, which ping prints when the clock steps back";

fn parse(line: &str) -> Option<Event<'_>> {
    (request(line).or_else(|| start(line)))
        .or_else(|| summary(line))
        .or_else(|| other(line))
}

/// A line with `icmp_seq=`, `icmp_req=`, `seq=` or `icmp_seq ` and a number.
fn request(line: &str) -> Option<Event<'_>> {
    let keys = ["icmp_seq=", "icmp_req=", " seq=", "icmp_seq "];
    let (before, number) = keys.iter().find_map(|key| line.split_once(key))?;
    let rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = Some(number.strip_suffix(rest)?.parse().ok()?);
    let is_reply = before.contains("bytes from") || rest.contains("ttl=");
    let fate = match round_trip(rest) {
        _ if rest.contains("dup!") => Fate::Duplicate,
        Some(Fate::Reply(0.0)) if rest.contains("=0.000") || rest.contains("=0,000") => {
            Fate::Unmeasured(ZERO)
        }
        Some(fate) => fate,
        None if is_reply && rest.contains("truncated") => Fate::Unmeasured(TRUNCATED),
        None if rest.contains("redirect") => return Some(Event::Harmless),
        None if rest.contains("unreachable") || rest.contains("exceeded") => Fate::Lost,
        None if is_reply => Fate::Unmeasured(NO_TIME),
        None if before.contains("no answer") || before.contains("timeout") => Fate::Waiting,
        None if !rest.is_empty() && addresses(before).next().is_some() => Fate::Lost,
        None => return None,
    };
    // An error comes from a router, not from the host.
    let host = sender(before).filter(|_| !matches!(fate, Fate::Lost | Fate::Waiting));
    Some(Event::Request { host, number, fate })
}

/// The host in `64 bytes from name (address): `.
fn sender(before: &str) -> Option<&str> {
    let word = before
        .trim_end()
        .strip_suffix([':', ','])?
        .rsplit(' ')
        .next()?;
    word.trim_matches(['(', ')']).split('%').next()
}

/// `PING name (address) 56(84) bytes of data.` or `PING6(56=40+8+8 bytes) source --> address`
fn start(line: &str) -> Option<Event<'_>> {
    let parts = pattern!(r"(?:^| )ping6?(?: ([^ (]+) ?(\(.*\).*[0-9].*)|\([0-9]+=.*--> (\S+))");
    let parts = parts.captures(line)?;
    let host = parts.get(1).or(parts.get(3))?.as_str();
    let rest = parts.get(2).map(|it| it.as_str());
    let is_bsd = rest.is_none_or(|it| it.contains("): ") && it.contains("data bytes"));
    Some(Event::Start {
        host,
        address: rest.and_then(|it| addresses(it).next()),
        first: Some(i64::from(!is_bsd)),
    })
}

/// `20 packets transmitted, 19 received, 5% packet loss, time 19074ms`
fn summary(line: &str) -> Option<Event<'_>> {
    let counts = pattern!(
        r"(?:([0-9]+) packets transmitted|^[^0-9=]*([0-9]+) ?[^0-9=:/]+)[,，、]",
        r"[^0-9=:/]*([0-9]+)[^0-9.=/][^=/]*[,，、][^=/]*[0-9] ?[%％]",
    );
    let counts = counts.captures(line)?;
    let total = pattern!(r"[%％][^0-9]*([0-9]+) ?(?:ms|[^ -~]{1,6})$").captures(line);
    let summary = Summary {
        sent: counts.get(1).or(counts.get(2))?.as_str().parse().ok()?,
        received: counts[3].parse().ok()?,
        total_ms: total.and_then(|it| decimal(&it[1])),
    };
    Some(Event::Summary(None, summary))
}

fn other(line: &str) -> Option<Event<'_>> {
    // Errors that are listed here leave a gap in the sequence, which is what counts.
    let harmless = pattern!(
        r"min/avg|^pattern: |warning: |send(?:msg|to): |recvmsg: |local error: |: wrote |",
        r"bytes from .*: (?:dest|time to live|redirect|communication|frag)|^vr hl tos|",
        r"^4 +5 +[0-9a-f]{2} |^rr: |^[0-9.]{7,15}$|^--- .* ---$",
    );
    if let Some(title) = pattern!(r"--- (\S+) ping.* ---$").captures(line) {
        Some(Event::Title(title.get(1)?.as_str()))
    } else if pattern!(r"(?:^|, )pipe [0-9]").is_match(line) {
        Some(Event::Pipelined)
    } else if harmless.is_match(line) {
        Some(Event::Harmless)
    } else {
        let flag = pattern!(r" (?:-[a-z]*i ?|--interval[ =])([0-9.,]+)");
        let seconds = flag
            .captures_iter(command(line)?)
            .find_map(|it| decimal(&it[1]));
        Some(Event::Command(seconds.map(|seconds| seconds * 1e3)))
    }
}
