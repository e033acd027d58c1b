//! The tables that PowerShell's `Test-Connection` prints.

use super::{
    event::{Dialect, Event},
    words::{addresses, command, decimal, pattern},
};
use crate::import::{capture::Format, requests::Fate};

pub const DIALECT: Dialect = Dialect {
    format: Format::Ping,
    name: "Test-Connection, a row for each request, in ms",
    parse: |line, _| parse(line),
};

/// Whether `line` is the table's header. Its rows alone could be any table's.
pub fn is_header(line: &str) -> bool {
    let header = pattern!(
        r"^ping +source +address +latency +buffersize +status$|",
        r"^source +destination +ipv4address +ipv6address +bytes +time\(ms\)$",
    );
    header.is_match(line)
}

fn parse(line: &str) -> Option<Event<'_>> {
    let request = |host, fate| Event::Request {
        host,
        number: None,
        fate,
    };
    // Round trips are rounded down to whole milliseconds.
    let reply = |ms| {
        Some(decimal(ms)?).map(|ms| {
            if ms < 1.0 {
                Fate::Below(1.0)
            } else {
                Fate::Reply(ms)
            }
        })
    };
    let is_count = |word: &str| word.parse::<u32>().is_ok();
    let harmless = pattern!(r"^\(ms\) +\(b\)$|^at line:|^\+ ");
    Some(
        match line.split_whitespace().take(8).collect::<Vec<_>>()[..] {
            // PowerShell 7
            ["destination:", host] => Event::Start {
                host,
                address: None,
                first: None,
            },
            [number, _, _, ms, _, "success"] if is_count(number) => request(None, reply(ms)?),
            [number, _, _, ms, _, status]
                if is_count(number)
                    && (ms == "*" || is_count(ms))
                    && pattern!("^(?:timedout|destination|ttlexpired|timeexceeded)")
                        .is_match(status) =>
            {
                request(None, Fate::Lost)
            }
            // Windows PowerShell 5, which leaves out an address that it does not know.
            [_, host, ref between @ .., bytes, ms]
                if is_count(bytes) && between.iter().all(|it| addresses(it).next().is_some()) =>
            {
                request(Some(host), reply(ms)?)
            }
            [
                "test-connection",
                ":",
                "testing",
                "connection",
                "to",
                "computer",
                host,
                _,
            ] => request(Some(host.trim_matches('\'')), Fate::Lost),
            _ if is_header(line) || harmless.is_match(line) => Event::Harmless,
            _ => {
                let flag = pattern!(r" -delay ([0-9]+)").captures(command(line)?);
                Event::Command(flag.and_then(|it| Some(decimal(&it[1])? * 1e3)))
            }
        },
    )
}
