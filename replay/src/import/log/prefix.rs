//! The date or time that a tool, a script or a logger puts in front of a line.

use super::words::{decimal, pattern};
use crate::{import::timeline::Stamp, table::Timestamps};

/// Reads the stamps of one log.
#[derive(Default)]
pub struct Prefixes {
    dates: Timestamps,
    /// For a date that cannot be read, such as one without a year. Its clock time is enough.
    clocks: Timestamps,
}

impl Prefixes {
    /// The stamp that a `line` in lower case starts with, and the rest. Of two stamps it gives the finer.
    pub fn split<'a>(&mut self, line: &'a str) -> (Option<Stamp>, &'a str) {
        let (mut best, mut rest) = (None::<Stamp>, line);
        for _ in 0..2 {
            let Some((stamp, after)) = seconds(rest).or_else(|| self.clock(rest)) else {
                break;
            };
            rest = after.trim_start_matches([' ', ':', '|', ',', ';', '>']);
            rest = rest.strip_prefix("- ").unwrap_or(rest);
            best = best
                .filter(|it| it.resolution_ms < stamp.resolution_ms)
                .or(Some(stamp));
        }
        // syslog and the journal add the machine and the program.
        if best.is_some() && rest.contains("]:") {
            let tag = pattern!(r"^\S+ \S+\[[0-9]+\]: *").find(rest);
            rest = &rest[tag.map_or(0, |tag| tag.end())..];
        }
        (best, rest)
    }

    /// `14:13:20`, with or without a date, a fraction, a half of the day and a zone.
    fn clock<'a>(&mut self, line: &'a str) -> Option<(Stamp, &'a str)> {
        let is_clock =
            |it: &[u8]| it[1] == b':' && it[0].is_ascii_digit() && it[2].is_ascii_digit();
        if !line.as_bytes().windows(3).take(64).any(is_clock) {
            return None;
        }
        let parts = pattern!(
            r"^[\[(]? *(?<date>(?:[^ =:\[\]]{1,16} +){0,6}?(?:[0-9./-]{8,10}[t_-])?)",
            r"(?<clock>[0-9]{1,2}:[0-9]{2}(?<seconds>:[0-9]{2}(?:[.,](?<fraction>[0-9]+))?)?",
            r"(?: ?[ap]\.?m\.?)?)(?<zone> ?(?:z|[+-][0-9]{2}:?[0-9]{2}))?",
            r"(?: (?:utc|msk|[a-z]{1,3}[sdem]t|[+-][0-9]{2}))?(?<year> (?:19|20)[0-9]{2})?",
            r"(?:[\])|,;>]|:? |:?$)",
        );
        let parts = parts.captures(line)?;
        let part = |name| parts.name(name).map_or("", |it| it.as_str());
        let date = part("date");
        // Words without a number are a remark, and words with an address are the tool's own line.
        let is_date = date.contains(|c: char| c.is_ascii_digit());
        if !(is_date || date.is_empty()) || date.split(' ').any(|it| it.matches('.').count() > 2) {
            return None;
        }
        // Only `date` puts the year last, after a weekday, a month and a day. Any other number
        // there belongs to the tool's line.
        let lacks_year =
            date.split_whitespace().count() == 3 && date.matches(char::is_numeric).count() <= 2;
        let (year, end) = match parts.name("year") {
            Some(number) if !lacks_year => ("", number.start()),
            _ => (part("year"), parts.get(0)?.end()),
        };
        let clock = [part("clock"), part("zone")].concat().to_uppercase();
        let date = [date.trim_end_matches([' ', 't', '_', '-']), year].concat();
        let dated = self.dates.read(format!("{date} {clock}").trim_start());
        let ms = dated.or_else(|| self.clocks.read(&clock))?;
        let stamp = match part("seconds") {
            "" => arrival(ms, 60e3),
            _ => arrival(ms, resolution_ms(part("fraction"))),
        };
        Some((stamp, &line[end..]))
    }
}

/// `[1594976827.240914]` as `-D` prints it, or Unix time without brackets.
fn seconds(line: &str) -> Option<(Stamp, &str)> {
    let bracketed = line.strip_prefix('[').and_then(|it| it.split_once(']'));
    let bare = || line.split_at_checked(line.find([' ', ':']).unwrap_or(line.len()));
    let (number, rest) = bracketed.or_else(bare)?;
    let number = number.trim().trim_end_matches(',');
    let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, ""));
    let stamp = match (whole.len(), fraction.len()) {
        (13, 0) => arrival(decimal(number)?, 1.0),
        (9 | 10, _) | (..9, 6..) => arrival(decimal(number)? * 1e3, resolution_ms(fraction)),
        (..9, 1..) if bracketed.is_some() => {
            arrival(decimal(number)? * 1e3, resolution_ms(fraction))
        }
        _ => return None,
    };
    Some((stamp, rest))
}

fn resolution_ms(fraction: &str) -> f64 {
    1e3 / 10f64.powi(fraction.len().min(9) as i32)
}

fn arrival(ms: f64, resolution_ms: f64) -> Stamp {
    Stamp {
        ms,
        resolution_ms,
        is_arrival: true,
    }
}
