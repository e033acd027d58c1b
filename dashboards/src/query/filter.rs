//! The filters in a page's address.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

use axum::{
    extract::{FromRequestParts, Query},
    http::request::Parts,
};
use slackline_http::Problem;
use slackline_telemetry::query::parse_time;

const MAX_VALUE_BYTES: usize = 1024;
/// The year 2200.
const LAST_SECOND: i64 = 7_258_118_400;

/// Which time a request asks about, in seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Period {
    /// This many seconds up to now.
    Last(i64),
    /// An open end reaches as far as the rows do.
    Between(Option<i64>, Option<i64>),
}

impl Period {
    pub const ALL: Self = Self::Between(None, None);
    /// What a page shows when its address names no time.
    pub const DEFAULT: Self = Self::Last(3600);

    pub fn bounds(self, now: i64) -> (Option<i64>, Option<i64>) {
        match self {
            Self::Last(seconds) => (Some((now - seconds).max(0)), Some(now)),
            Self::Between(from, to) => (from, to),
        }
    }
}

/// `None` lets everything through.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Filter {
    pub period: Option<Period>,
    pub experiment: Option<String>,
    pub phase: Option<u32>,
    pub platform: Option<String>,
    pub region: Option<String>,
    pub connection: Option<String>,
    pub build: Option<String>,
    pub simulated: Option<bool>,
    pub player: Option<String>,
}

/// A request's query, checked to be text that Postgres can take. Empty values are left out.
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let pairs = self.0.iter().filter(move |(name, _)| name == key);
        pairs.map(|(_, value)| value.as_str())
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.all(key).last().map(str::to_owned)
    }

    /// A platform, region, connection or build, in lower case as rows store it.
    pub fn label(&self, key: &str) -> Option<String> {
        self.text(key).map(|text| text.trim().to_lowercase())
    }

    /// The value of `key` as `read` makes it out, or a refusal that says what was `expected`.
    pub fn read<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        let Some(value) = self.all(key).last() else {
            return Ok(None);
        };
        let refuse = || Problem::bad_input(format!("{key} is {value:?}; expected {expected}"));
        read(value.trim()).map(Some).ok_or_else(refuse)
    }

    /// The value of `key`, which must be a number within `range`.
    pub fn number<T>(&self, key: &str, range: RangeInclusive<T>) -> Result<Option<T>, Problem>
    where
        T: FromStr + PartialOrd + Display,
    {
        let expected = format!("{} to {}", range.start(), range.end());
        let read = |text: &str| text.parse().ok().filter(|it| range.contains(it));
        self.read(key, &expected, read)
    }

    fn period(&self) -> Result<Option<Period>, Problem> {
        let a_time = "a time from 1970 to 2200, like 2026-03-01T12:00:00Z";
        let range = self.read("range", "all, or a length like 15m, 6h or 7d", read_range)?;
        let time = |key| self.read(key, a_time, read_time);
        match (time("from")?, time("to")?) {
            (None, None) => Ok(range),
            (Some(from), Some(to)) if from >= to => Err(Problem::bad_input(
                "from is not before to; swap them, or move one",
            )),
            (from, to) => Ok(Some(Period::Between(from, to))),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let Query(mut pairs) =
            Query::<Vec<(String, String)>>::try_from_uri(&parts.uri).map_err(Problem::bad_input)?;
        pairs.retain(|(_, value)| !value.is_empty());
        let is_bad = |value: &str| value.len() > MAX_VALUE_BYTES || value.contains('\0');
        match pairs.iter().find(|(_, value)| is_bad(value)) {
            Some((key, _)) => Err(Problem::bad_input(format!(
                "{key} must be text of at most {MAX_VALUE_BYTES} bytes, with no NUL"
            ))),
            None => Ok(Self(pairs)),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Filter {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let params = Params::from_request_parts(parts, state).await?;
        Ok(Self {
            period: params.period()?,
            experiment: params.text("experiment"),
            phase: params.number("phase", 0..=i32::MAX as u32)?,
            platform: params.label("platform"),
            region: params.label("region"),
            connection: params.label("connection"),
            build: params.label("build"),
            simulated: params.read("source", "live or simulated", read_source)?,
            player: params.text("player"),
        })
    }
}

/// Whether the players are simulated.
fn read_source(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "live" => Some(false),
        "simulated" => Some(true),
        _ => None,
    }
}

fn read_range(text: &str) -> Option<Period> {
    let text = text.to_lowercase();
    if text == "all" {
        return Some(Period::ALL);
    }
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let split = |&(letter, unit): &(char, i64)| Some((text.strip_suffix(letter)?, unit));
    let (count, unit) = units.iter().find_map(split)?;
    let count = count.parse::<u32>().ok().filter(|count| *count > 0)?;
    Some(Period::Last(i64::from(count) * unit))
}

/// A time with no zone is UTC, like everything on the pages.
pub(crate) fn read_time(text: &str) -> Option<i64> {
    // A `+` that was typed into an address arrives as a space.
    let time = parse_time(text).or_else(|| parse_time(&text.replace(' ', "+")))?;
    Some(time.timestamp()).filter(|&seconds| seconds <= LAST_SECOND)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_write_them() {
        // `date -u -d 2026-03-01T12:00 +%s`
        let noon = 1_772_366_400;
        for text in [
            "2026-03-01T12:00:00Z",
            "2026-03-01T14:00:00+02:00",
            "2026-03-01T14:00:00 02:00",
            "2026-03-01 12:00:00",
            "2026-03-01T12:00",
        ] {
            assert_eq!(read_time(text), Some(noon), "{text}");
        }
        assert_eq!(read_time("2026-03-01"), Some(noon - 12 * 3600));
        assert_eq!(read_time("9999-01-01"), None);
    }
}
