//! Dates and clock times in a time column, as milliseconds from some fixed moment.

use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveTime};

const DAY_MS: f64 = 86_400e3;

/// Reads one column's timestamps. Only their differences matter, which settles `01/02/2024`:
/// of the two readings, the one nearer to the first row is right.
#[derive(Debug, Default)]
pub(crate) struct Timestamps {
    first_date: Option<[Option<NaiveDate>; 2]>,
    /// The last date's text, and its days from the first.
    last_date: (String, i64),
    last_ms: Option<f64>,
}

impl Timestamps {
    pub fn read(&mut self, cell: &str) -> Option<f64> {
        // The clock starts with the one or two digits before the first colon.
        let before = cell.split_once(':')?.0;
        let digits = before.bytes().rev().take_while(u8::is_ascii_digit).count();
        let (date, clock) = cell.split_at(before.len() - digits.min(2));
        let (date, clock_ms) = (
            date.trim_end_matches(['T', ' ', ',', '_']),
            clock_ms(clock)?,
        );
        let days = if date.is_empty() {
            // With no date, take the day that is nearest to the row before.
            ((self.last_ms.unwrap_or(clock_ms) - clock_ms) / DAY_MS).round()
        } else {
            if date != self.last_date.0 {
                let dates = dates(date);
                let first = *self.first_date.get_or_insert(dates);
                let apart = (0..2).filter_map(|at| Some((dates[at]? - first[at]?).num_days()));
                self.last_date = (date.into(), apart.min_by_key(|days| days.abs())?);
            }
            self.last_date.1 as f64
        };
        Some(*self.last_ms.insert(clock_ms + days * DAY_MS))
    }
}

/// Milliseconds from midnight in UTC, or in local time if no zone is given.
fn clock_ms(text: &str) -> Option<f64> {
    let (clock, zone) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let clock = clock.to_uppercase().replace(',', ".").replace(".M.", "M");
    let clock = ["Z", "UTC", "GMT"]
        .iter()
        .fold(clock.trim(), |clock, utc| clock.trim_end_matches(utc));
    let parse = |format| NaiveTime::parse_from_str(clock.trim(), format).ok();
    let formats = [
        "%T%.f",
        "%R",
        "%I:%M:%S%.f %p",
        "%I:%M %p",
        "%T:%3f",
        "%T:%6f",
    ];
    let mut since_midnight = formats.into_iter().find_map(parse)? - NaiveTime::MIN;
    if !zone.is_empty() {
        let midnight = DateTime::parse_from_str(&format!("1970-01-01 00:00{zone}"), "%F %R%#z");
        since_midnight += midnight.ok()?.to_utc() - DateTime::UNIX_EPOCH;
    }
    Some(since_midnight.num_nanoseconds()? as f64 / 1e6)
}

/// A date, read with the day before the month and with the month before the day.
fn dates(text: &str) -> [Option<NaiveDate>; 2] {
    let words = || text.split(|c: char| !c.is_ascii_alphabetic());
    let month = words().find_map(|word| word.get(..3)?.parse::<Month>().ok());
    let numbers = text.replace(|c: char| !c.is_ascii_digit(), " ");
    let text = format!("{} {}", month.map_or("", |it| it.name()), numbers.trim());
    let parse = |format: &str| {
        let date = NaiveDate::parse_from_str(text.trim(), format).ok();
        // `%Y` also takes one or two digits.
        date.filter(|date| date.year() >= 100)
    };
    let unambiguous = ["%Y %m %d", "%B %Y %d", "%B %d %Y", "%B %d %y"];
    let unambiguous = unambiguous.into_iter().find_map(parse);
    [["%d %m %Y", "%d %m %y"], ["%m %d %Y", "%m %d %y"]]
        .map(|formats| unambiguous.or_else(|| formats.into_iter().find_map(parse)))
}
