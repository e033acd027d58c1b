//! The filters in a page's address.

use axum::{
    extract::{FromRequestParts, Query},
    http::request::Parts,
};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use crate::error::Problem;

const LONGEST_VALUE: usize = 1024;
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
    pub const USUAL: Self = Self::Last(3600);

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
    pub phase: Option<i32>,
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
        self.0
            .iter()
            .filter(move |(name, _)| name == key)
            .map(|(_, value)| value.as_str())
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.all(key).last().map(str::to_owned)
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

    fn period(&self) -> Result<Option<Period>, Problem> {
        let a_time = "a time from 1970 to 2200, like 2026-03-01T12:00:00Z";
        let range = self.read("range", "all, or a length like 15m, 6h or 7d", read_range)?;
        match (
            self.read("from", a_time, read_time)?,
            self.read("to", a_time, read_time)?,
        ) {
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
        match pairs
            .iter()
            .find(|(_, value)| value.len() > LONGEST_VALUE || value.contains('\0'))
        {
            Some((key, _)) => Err(Problem::bad_input(format!(
                "{key} must be text of at most {LONGEST_VALUE} bytes, with no NUL"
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
            phase: params.read("phase", "a whole number", |text| {
                text.parse().ok().filter(|phase| *phase >= 0)
            })?,
            platform: params.text("platform"),
            region: params.text("region"),
            connection: params.text("connection"),
            build: params.text("build"),
            simulated: params.read("source", "live or simulated", |text| match text {
                "live" => Some(false),
                "simulated" => Some(true),
                _ => None,
            })?,
            player: params.text("player"),
        })
    }
}

fn read_range(text: &str) -> Option<Period> {
    if text == "all" {
        return Some(Period::ALL);
    }
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let (count, unit) = units
        .into_iter()
        .find_map(|(letter, unit)| Some((text.strip_suffix(letter)?, unit)))?;
    let count = count.parse::<u32>().ok().filter(|count| *count > 0)?;
    Some(Period::Last(i64::from(count) * unit))
}

/// A time with no zone is UTC, like everything on the pages.
fn read_time(text: &str) -> Option<i64> {
    // A `+` that was typed into an address arrives as a space.
    let zoned = DateTime::parse_from_rfc3339(text)
        .or_else(|_| DateTime::parse_from_rfc3339(&text.replace(' ', "+")));
    let bare = text.replace(' ', "T");
    let time = (zoned.map(|time| time.naive_utc()))
        .or_else(|_| bare.parse::<NaiveDateTime>())
        .or_else(|_| NaiveDateTime::parse_from_str(bare.trim_end_matches('Z'), "%Y-%m-%dT%H:%M"))
        .or_else(|_| {
            text.parse::<NaiveDate>()
                .map(|date| date.and_time(NaiveTime::MIN))
        });
    Some(time.ok()?.and_utc().timestamp()).filter(|seconds| (0..=LAST_SECOND).contains(seconds))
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
