//! Flags that say where data is kept and how it gets there.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, path::PathBuf, time::SystemTime};

use chrono::{DateTime, TimeDelta, Utc};
use slackline_telemetry::{Database, Error, Migrate, query};

use crate::exit::bad_input;

/// Gives an error of the database or the pipeline its exit code.
pub fn failure(error: impl Into<Error>) -> anyhow::Error {
    let error = error.into();
    if error.is_bad_input() || error.is_bad_setting() {
        bad_input(error)
    } else {
        error.into()
    }
}

#[derive(Clone, clap::Args)]
pub struct DatabaseArgs {
    /// Your own Postgres, 15 to 18. Without it, a private one in the data folder is used
    #[arg(
        id = "database_url",
        long = "database-url",
        value_name = "URL",
        env = "SLACKLINE_DATABASE_URL",
        hide_env_values = true
    )]
    pub url: Option<String>,
    /// Where the private database and the spool are kept
    #[arg(
        long,
        value_name = "DIR",
        env = "SLACKLINE_DATA",
        default_value = ".slackline"
    )]
    data: PathBuf,
}

impl DatabaseArgs {
    /// The data folder, which is made if there is none.
    pub fn folder(&self) -> anyhow::Result<PathBuf> {
        let mut builder = DirBuilder::new();
        let made = builder.recursive(true).mode(0o700).create(&self.data);
        made.map_err(|cause| {
            let folder = self.data.display();
            bad_input(format!(
                "cannot use {folder} as the data folder ({cause}); give another with --data"
            ))
        })?;
        Ok(self.data.clone())
    }

    /// Sets up an empty database, but does not upgrade one that a fleet may be using.
    pub async fn open(&self) -> anyhow::Result<Database> {
        self.open_with(Migrate::IfEmpty).await
    }

    /// The private database is always brought up to date.
    pub async fn open_with(&self, migrate: Migrate) -> anyhow::Result<Database> {
        match &self.url {
            Some(url) => Database::open_with(url, migrate).await,
            None => Database::private(&self.folder()?).await,
        }
        .map_err(failure)
    }

    /// Whether there is a database to open without making one.
    pub fn exists(&self) -> bool {
        self.url.is_some() || self.data.join("postgres").exists()
    }

    /// For a command that only reads, which should not answer a mistyped folder with "no rows".
    pub async fn open_existing(&self) -> anyhow::Result<Database> {
        if !self.exists() {
            return Err(bad_input(format!(
                "there is no database in {}; give --data or --database-url, or run `slackline \
                 demo` first",
                self.data.display()
            )));
        }
        self.open_with(Migrate::Never).await
    }

    /// For a server, which must start even while its database is down.
    pub async fn open_lazily(&self) -> anyhow::Result<Database> {
        match &self.url {
            Some(url) => Database::open_lazily(url).await.map_err(failure),
            None => self.open().await,
        }
    }
}

fn split_unit(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    Some((text.strip_suffix(unit)?.parse().ok()?, unit.trim_start()))
}

pub fn parse_size(text: &str) -> Result<u64, String> {
    let bytes = split_unit(text).and_then(|(number, unit)| {
        let unit: u64 = match unit.to_ascii_lowercase().as_str() {
            "" | "b" => 1,
            "kb" => 1_000,
            "mb" => 1_000_000,
            "gb" => 1_000_000_000,
            "k" | "kib" => 1 << 10,
            "m" | "mib" => 1 << 20,
            "g" | "gib" => 1 << 30,
            _ => return None,
        };
        Some((number * unit as f64) as u64)
    });
    let form = "expected a size of 1KiB or more, such as 500MB or 2GiB";
    bytes
        .filter(|bytes| (1 << 10..1 << 60).contains(bytes))
        .ok_or(form.into())
}

/// A date or a time (in UTC unless it says otherwise), or an age such as `2h`.
pub fn parse_time(text: &str) -> Result<DateTime<Utc>, String> {
    time_at(text.trim(), SystemTime::now().into()).ok_or_else(|| {
        "expected a date (2026-03-01), a time (2026-03-01T18:30:00Z) or an age (90s, 15m, 2h, 7d)".into()
    })
}

fn time_at(text: &str, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    if let Some(time) = query::parse_time(text) {
        return Some(time);
    }
    let (number, unit) = split_unit(text)?;
    let seconds = match unit {
        "s" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3_600.0,
        "d" => 86_400.0,
        "w" => 604_800.0,
        _ => return None,
    };
    let time = now.checked_sub_signed(TimeDelta::try_seconds((number * seconds) as i64)?)?;
    Some(time.max(DateTime::UNIX_EPOCH))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        let now = DateTime::from_timestamp(1_772_409_600, 0).unwrap();
        for (text, expected) in [
            ("2026-03-01", Some("2026-03-01T00:00:00+00:00")),
            ("2026-03-01 18:30", Some("2026-03-01T18:30:00+00:00")),
            (
                "2026-03-01T18:30:05+02:00",
                Some("2026-03-01T16:30:05+00:00"),
            ),
            ("1.5h", Some("2026-03-01T22:30:00+00:00")),
            ("01/02/2026", None),
            ("01-02-03", None),
            ("5", None),
            ("99999999999999999999d", None),
        ] {
            assert_eq!(
                time_at(text, now).map(|time| time.to_rfc3339()).as_deref(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn sizes_have_decimal_and_binary_units() {
        assert_eq!(parse_size("500MB"), Ok(500_000_000));
        assert_eq!(parse_size("1.5 GiB"), Ok(3 << 29));
        assert!(
            ["", "12", "-1G", "1e9", "1TB?"]
                .iter()
                .all(|text| parse_size(text).is_err())
        );
    }
}
