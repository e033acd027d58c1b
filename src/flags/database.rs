//! Flags that say where data is kept and how it gets there.

use std::{
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use chrono::{DateTime, TimeDelta, Utc};
use slackline_fleet::{Client, Destination, Limits, Pipeline};
use slackline_telemetry::{Database, Error, query};

use super::values::read_file;
use crate::exit::bad_input;

/// Several times the bundle of all public roots.
const MAX_CA_FILE_BYTES: usize = 16 << 20;

/// Gives an error of the database or the pipeline its exit code.
pub fn failure(error: impl Into<Error>) -> anyhow::Error {
    let error = error.into();
    if error.is_bad_input() {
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

    pub async fn open(&self) -> anyhow::Result<Database> {
        match &self.url {
            Some(url) => Database::open(url).await,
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
        self.open().await
    }

    /// For a server, which must start even while its database is down.
    pub async fn open_lazily(&self) -> anyhow::Result<Database> {
        match &self.url {
            Some(url) => Database::open_lazily(url).await.map_err(failure),
            None => self.open().await,
        }
    }
}

#[derive(Clone, clap::Args)]
pub struct SpoolArgs {
    /// The most that waits on disk for the database; past it, new rows are dropped and counted
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = parse_size)]
    spool_limit: u64,
    /// Milliseconds that a finished row may wait in memory, where a kill would lose it
    #[arg(long, value_name = "MS", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(10..=60_000))]
    flush_interval: u64,
}

impl SpoolArgs {
    pub fn start(
        &self,
        database: &DatabaseArgs,
        destination: impl Destination,
    ) -> anyhow::Result<Pipeline> {
        let limits = Limits {
            spool_bytes: self.spool_limit,
            flush_interval: Duration::from_millis(self.flush_interval),
            ..Limits::default()
        };
        Pipeline::start(&database.folder()?.join("spool"), destination, limits).map_err(failure)
    }
}

#[derive(Clone, clap::Args)]
pub struct IngestArgs {
    /// Send rows to `slackline ingest` at this address, and use no database
    #[arg(
        long,
        value_name = "URL",
        env = "SLACKLINE_INGEST_URL",
        hide_env_values = true,
        requires = "ingest_token"
    )]
    ingest_url: Option<String>,
    /// The token that it takes
    #[arg(
        long,
        value_name = "TOKEN",
        env = "SLACKLINE_INGEST_TOKEN",
        hide_env_values = true
    )]
    ingest_token: Option<String>,
    /// Certificates (PEM) to trust for it, in place of the public ones
    #[arg(long, value_name = "FILE", requires = "ingest_url")]
    ingest_ca: Option<PathBuf>,
}

impl IngestArgs {
    pub fn client(&self) -> anyhow::Result<Option<Client>> {
        let (Some(url), Some(token)) = (&self.ingest_url, &self.ingest_token) else {
            return Ok(None);
        };
        let read = |path| read_file(path, MAX_CA_FILE_BYTES);
        let roots = self.ingest_ca.as_deref().map(read).transpose()?;
        let client = Client::new(url, token.trim(), roots.as_deref());
        client.map(Some).map_err(failure)
    }
}

fn split_unit(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    Some((text.strip_suffix(unit)?.parse().ok()?, unit.trim_start()))
}

fn parse_size(text: &str) -> Result<u64, String> {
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
