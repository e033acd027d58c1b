//! Dates and clock times in a time column, as milliseconds from some fixed moment.

use std::borrow::Cow;

use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveTime, TimeDelta, Weekday};

use crate::error::quoted;

const DAY_MS: f64 = 86_400e3;
const HOUR_MS: f64 = 3_600e3;
/// The words for before and after noon, in lower case and without dots.
const HALVES: [[&str; 2]; 7] = [
    ["am", "pm"],
    ["上午", "下午"],
    ["午前", "午後"],
    ["오전", "오후"],
    ["πμ", "μμ"],
    ["ص", "م"],
    ["vorm", "nachm"],
];
/// Words that say nothing that the numbers do not.
const FILLERS: &str = "t z utc gmt at st nd rd th 年 月 日 년 월 일 г";

/// Why a cell is not a time.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NotATime {
    #[error("is not a time")]
    Shape,
    /// It might say "afternoon", or name a month or a zone.
    #[error("is not a time, since the word {} is not known", quoted(.0))]
    Word(String),
    #[error("may be {0} or {1}; pass --dates dmy or --dates mdy")]
    Order(NaiveDate, NaiveDate),
}

/// Reads one column's timestamps. Only their differences matter, which settles `01/02/2024`:
/// of the two readings, the one nearer to the first row is right.
#[derive(Debug, Default)]
pub(crate) struct Timestamps {
    first_date: Option<[Option<NaiveDate>; 2]>,
    /// The last date's text, and its days from the first.
    last_date: (String, i64),
    last_ms: Option<f64>,
    /// What is added for the times that a 12-hour clock without AM or PM went from 12 to 1.
    turned_ms: f64,
}

impl Timestamps {
    pub fn read(&mut self, cell: &str) -> Option<f64> {
        self.parse(cell).ok()
    }

    pub fn parse(&mut self, cell: &str) -> Result<f64, NotATime> {
        let (cell, is_afternoon) = without_half(cell)?;
        self.parse_plain(&cell, is_afternoon).ok_or(NotATime::Shape)
    }

    fn parse_plain(&mut self, cell: &str, is_afternoon: Option<bool>) -> Option<f64> {
        let (date, clock) = split_clock(cell)?;
        let clock_ms = clock_ms(clock, is_afternoon)? + self.turned_ms;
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
        let mut ms = clock_ms + days * DAY_MS;
        let is_one = ["1:", "01:"].iter().any(|it| clock.starts_with(it));
        let fall = self.last_ms.map_or(0.0, |last| last - ms);
        if is_afternoon.is_none() && is_one && (fall - 12.0 * HOUR_MS).abs() < 60e3 {
            self.turned_ms += 12.0 * HOUR_MS;
            ms += 12.0 * HOUR_MS;
        }
        Some(*self.last_ms.insert(ms))
    }
}

/// A cell's date, and its clock time, which starts with the one or two digits before a colon.
pub(super) fn split_clock(cell: &str) -> Option<(&str, &str)> {
    let before = cell.split_once(':')?.0;
    let digits = before.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (date, clock) = cell.split_at(before.len() - digits.min(2));
    Some((date.trim_end_matches(['T', 't', ' ', ',', '_']), clock))
}

/// Checks the cell's words, and takes out the one for the half of the day, wherever it stands.
/// Gives whether that is the afternoon.
pub(super) fn without_half(cell: &str) -> Result<(Cow<'_, str>, Option<bool>), NotATime> {
    let is_letter = |c: char| c.is_alphabetic() || c == '\u{fffd}';
    if cell
        .chars()
        .all(|c| !is_letter(c) || matches!(c, 'T' | 'Z'))
    {
        return Ok((cell.into(), None));
    }
    let lower = cell.to_lowercase().replace(['\u{a0}', '\u{202f}'], " ");
    let dotted = [(". m.", "m"), (".m.", "m"), (".μ.", "μ"), ("m.", "m")];
    let mut cell = dotted
        .iter()
        .fold(lower, |cell, (from, to)| cell.replace(from, to));
    let mut half = None;
    for word in cell
        .split(|c| !is_letter(c))
        .filter(|word| !word.is_empty())
    {
        let is_english =
            |start: &str| start.parse::<Month>().is_ok() || start.parse::<Weekday>().is_ok();
        // Ahead of a whole date in numbers, a word in any language is the day of the week.
        let is_weekday = cell.starts_with(word)
            && cell
                .split(|c: char| !c.is_ascii_digit())
                .filter(|it| !it.is_empty())
                .count()
                > 5;
        if let Some(pair) = HALVES.iter().find(|pair| pair.contains(&word)) {
            half = Some((word.to_owned(), word == pair[1]));
        } else if !(FILLERS.split(' ').any(|it| it == word)
            || word.get(..3).is_some_and(is_english)
            || is_weekday)
        {
            return Err(NotATime::Word(word.into()));
        }
    }
    if let Some((word, _)) = &half {
        cell = cell.replace(word, " ");
    }
    Ok((cell.into(), half.map(|(_, is_afternoon)| is_afternoon)))
}

/// Milliseconds from midnight in UTC, or in local time if no zone is given.
pub(super) fn clock_ms(text: &str, is_afternoon: Option<bool>) -> Option<f64> {
    let (clock, zone) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let clock = clock.to_uppercase().replace(',', ".");
    let clock = ["Z", "UTC", "GMT"]
        .iter()
        .fold(clock.trim(), |clock, utc| clock.trim_end_matches(utc));
    let parse = |format| NaiveTime::parse_from_str(clock.trim(), format).ok();
    let formats = ["%T%.f", "%R", "%T:%3f", "%T:%6f"];
    let mut since_midnight = formats.into_iter().find_map(parse)? - NaiveTime::MIN;
    if let Some(is_afternoon) = is_afternoon {
        let hour = since_midnight.num_hours();
        if hour > 12 && !is_afternoon {
            return None;
        }
        since_midnight += TimeDelta::hours(hour % 12 + 12 * i64::from(is_afternoon) - hour);
    }
    if !zone.is_empty() {
        let midnight = DateTime::parse_from_str(&format!("1970-01-01 00:00{zone}"), "%F %R%#z");
        since_midnight += midnight.ok()?.to_utc() - DateTime::UNIX_EPOCH;
    }
    Some(since_midnight.num_nanoseconds()? as f64 / 1e6)
}

/// A date, read with the day before the month and with the month before the day.
pub(super) fn dates(text: &str) -> [Option<NaiveDate>; 2] {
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
