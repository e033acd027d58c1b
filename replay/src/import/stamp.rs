//! Dates and clock times in a time column, as milliseconds from some fixed moment.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate};
use regex::{Captures, Regex};

const DAY_MS: f64 = 86_400e3;

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"^(?<date>.*?)[T ,_]*(?<h>[0-9]{1,2}):(?<m>[0-9]{2})",
        r"(?::(?<s>[0-9]{2})(?:[.,:](?<fraction>[0-9]+))?)?\s*(?<half>[AaPp])?(?:\.?[Mm]\.?)?",
        r"\s*(?:Z|UTC|GMT)?(?:(?<sign>[+-])(?<zh>[0-9]{2}):?(?<zm>[0-9]{2})?)?$",
    ))
    .expect("a valid pattern")
});

/// Reads one column's stamps. Only their differences matter, which settles `01/02/2024`:
/// of the two readings, the one nearer to the first row is right.
#[derive(Debug, Default)]
pub(super) struct Stamps {
    first_date: Option<[Option<i32>; 2]>,
    /// The last date's text, and its days from the first.
    last_date: (String, i32),
    last_ms: Option<f64>,
}

impl Stamps {
    pub(super) fn read(&mut self, cell: &str) -> Option<f64> {
        let parts = STAMP.captures(cell)?;
        let clock = clock_ms(&parts)?;
        let date = &parts["date"];
        let ms = if date.is_empty() {
            // With no date, take the day that is nearest to the row before.
            let days = self
                .last_ms
                .map_or(0.0, |last| ((last - clock) / DAY_MS).round());
            clock + days * DAY_MS
        } else {
            if date != self.last_date.0 {
                let readings = days(date)?;
                let first = *self.first_date.get_or_insert(readings);
                let apart = (0..2).filter_map(|order| Some(readings[order]? - first[order]?));
                self.last_date = (date.into(), apart.min_by_key(|days| days.abs())?);
            }
            clock + f64::from(self.last_date.1) * DAY_MS
        };
        self.last_ms = Some(ms);
        Some(ms)
    }
}

/// Milliseconds from midnight in UTC, or in local time if no zone is given.
fn clock_ms(parts: &Captures) -> Option<f64> {
    let number = |name| parts.name(name).and_then(|part| part.as_str().parse().ok());
    let [hour, minute, second, zone_hour, zone_minute] =
        ["h", "m", "s", "zh", "zm"].map(|name| number(name).unwrap_or(0.0));
    if hour > 24.0 || minute > 59.0 || second > 60.0 {
        return None;
    }
    let hour = match parts.name("half").map(|half| half.as_str()) {
        Some("a" | "A") => hour % 12.0,
        Some(_) => hour % 12.0 + 12.0,
        None => hour,
    };
    let fraction = parts.name("fraction").map_or("0", |digits| digits.as_str());
    let fraction: f64 = format!("0.{fraction}").parse().ok()?;
    let is_west = parts.name("sign").is_some_and(|sign| sign.as_str() == "-");
    let zone = (zone_hour * 60.0 + zone_minute) * if is_west { -1.0 } else { 1.0 };
    Some(((hour * 60.0 + minute - zone) * 60.0 + second + fraction) * 1e3)
}

/// A date's day number, read with the day first and with the month first.
fn days(date: &str) -> Option<[Option<i32>; 2]> {
    const MONTHS: [&str; 12] = [
        "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
    ];
    let lower = date.to_lowercase();
    let named = MONTHS.iter().position(|month| lower.contains(month));
    let pieces = date
        .split(|c: char| !c.is_ascii_digit())
        .filter(|piece| !piece.is_empty());
    let numbers: Vec<u32> = pieces.map(str::parse).collect::<Result<_, _>>().ok()?;
    let day = |year: u32, month, day| {
        let year = i32::try_from(if year < 100 { year + 2000 } else { year }).ok()?;
        Some(NaiveDate::from_ymd_opt(year, month, day)?.num_days_from_ce())
    };
    Some(match (named, &numbers[..]) {
        (Some(month), &[year, d]) if year > 31 => [day(year, month as u32 + 1, d); 2],
        (Some(month), &[d, year]) => [day(year, month as u32 + 1, d); 2],
        (None, &[year, month, d]) if year > 31 => [day(year, month, d); 2],
        (None, &[a, b, year]) => [day(year, b, a), day(year, a, b)],
        _ => return None,
    })
}
