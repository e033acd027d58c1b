//! `slackline export`.

use std::{
    fs::{self, File},
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use chrono::{DateTime, Utc};
use clap::builder::PossibleValuesParser;
use slackline_analysis::{
    parquet::{self, ExportError},
    report,
};
use slackline_rows::Record;
use slackline_telemetry::{
    Database,
    query::{self, RecordingFilter},
};

use crate::{
    exit::bad_input,
    flags::database::{DatabaseArgs, failure, parse_time},
    signals::asked_to_stop,
};

const RECORDINGS: &str = "recordings";
/// Endings of a file's name that promise a format which is never written.
const OTHER_FORMATS: &str = "csv tsv txt xls xlsx ods arrow feather ipc avro orc sql db sqlite duckdb \
                             xml html yaml toml pcap pcapng gz zst bz2 xz zip tar";

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or - for standard output
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// What to export. Recordings are written as JSON lines, which `replay` reads
    #[arg(long, default_value = "player_windows", value_parser = PossibleValuesParser::new(parquet::tables().chain([RECORDINGS])))]
    table: String,
    /// From this time: 2026-03-01, 2026-03-01T18:30:00Z, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<DateTime<Utc>>,
    /// Up to this time, and not including it
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<DateTime<Utc>>,
    /// Only the players of this experiment
    #[arg(long, value_name = "NAME")]
    experiment: Option<String>,
    /// Only this player, by id or by pseudonym
    #[arg(long, value_name = "ID")]
    player: Option<String>,
    /// Of recordings, how many of the newest sessions
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    sessions: u32,
    #[command(flatten)]
    database: DatabaseArgs,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        if let Some((since, until)) = self
            .since
            .zip(self.until)
            .filter(|(since, until)| since >= until)
        {
            return Err(bad_input(format!(
                "--since ({since}) must be before --until ({until})"
            )));
        }
        self.check_name()?;
        let output = Output::create(&self.file)?;
        let stop = asked_to_stop()?;
        let database = self.database.open_existing().await?;
        let mut file = BufWriter::new(&output.file);
        let written = tokio::select! {
            written = self.write_known(&database, &mut file) => written,
            () = stop => Err(anyhow::anyhow!("stopped before the export was complete")),
        };
        database.close().await;
        let count = written?;
        let place = self.file.display();
        file.flush()
            .with_context(|| format!("cannot write {place}"))?;
        output
            .keep()
            .with_context(|| format!("cannot write {place}"))?;
        eprintln!("Wrote {count} rows of {} to {place}", self.table);
        if count == 0 {
            tracing::warn!("no row matched; check --since, --until, --experiment and --player");
        }
        Ok(())
    }

    /// Refuses a name that says another format than the one written.
    fn check_name(&self) -> anyhow::Result<()> {
        let (format, right, wrong) = if self.table == RECORDINGS {
            ("JSON lines", "jsonl", "parquet pq")
        } else {
            ("Parquet", "parquet", "json jsonl ndjson")
        };
        let ending = self.file.extension().unwrap_or_default();
        let mut others = OTHER_FORMATS.split(' ').chain(wrong.split(' '));
        if !others.any(|other| ending.eq_ignore_ascii_case(other)) {
            return Ok(());
        }
        Err(bad_input(format!(
            "{}: {} is exported only as {format}; end the name in .{right}",
            self.file.display(),
            self.table
        )))
    }

    /// Writes the rows, and refuses a misspelt experiment if that is why there are none.
    async fn write_known(&self, database: &Database, file: &mut impl Write) -> anyhow::Result<u64> {
        let count = self.write(database, file).await?;
        if let (0, Some(name)) = (count, &self.experiment) {
            let names = report::experiments(database.pool()).await?;
            if !names.contains(name) {
                return Err(bad_input(format!(
                    "--experiment: unknown experiment {name:?}; there are {names:?}"
                )));
            }
        }
        Ok(count)
    }

    async fn write(&self, database: &Database, file: &mut impl Write) -> anyhow::Result<u64> {
        if self.table == RECORDINGS {
            return self.write_recordings(database, file).await;
        }
        let mut export = parquet::Export::default();
        export.table = self.table.clone();
        (export.since, export.until) = (self.since, self.until);
        (export.experiment, export.player) = (self.experiment.clone(), self.player.clone());
        export
            .write(database.pool(), file)
            .await
            .map_err(|error| match error {
                ExportError::Database(error) => failure(error),
                other => other.into(),
            })
    }

    async fn write_recordings(
        &self,
        database: &Database,
        file: &mut impl Write,
    ) -> anyhow::Result<u64> {
        let mut filter = RecordingFilter::default();
        (filter.since, filter.until, filter.sessions) = (self.since, self.until, self.sessions);
        (filter.experiment, filter.player) = (self.experiment.clone(), self.player.clone());
        let sessions = query::recordings(database.pool(), &filter)
            .await
            .map_err(failure)?;
        if sessions.len() == self.sessions as usize {
            tracing::warn!(
                "these are the newest {} sessions; raise --sessions for more",
                self.sessions
            );
        }
        let mut count = 0;
        for chunk in sessions.into_iter().flatten() {
            writeln!(
                file,
                "{}",
                serde_json::to_string(&Record::Recording(chunk))?
            )?;
            count += 1;
        }
        Ok(count)
    }
}

/// A file that takes its name only when it is whole, so that a failure leaves the old one.
struct Output {
    file: File,
    /// The draft and its final name; `None` for a pipe or a device.
    rename: Option<(PathBuf, PathBuf)>,
}

impl Output {
    fn create(path: &Path) -> anyhow::Result<Self> {
        if path == Path::new("-") {
            if io::stdout().is_terminal() {
                return Err(bad_input(
                    "standard output is a terminal; name a file, or redirect it",
                ));
            }
            let stdout = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
            return Ok(Self {
                file: stdout.into(),
                rename: None,
            });
        }
        let unwritable = |cause| bad_input(format!("cannot write {}: {cause}", path.display()));
        if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
            return Ok(Self {
                file: File::create(path).map_err(unwritable)?,
                rename: None,
            });
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let draft = path.with_added_extension(format!("{}.part", std::process::id()));
        Ok(Self {
            file: File::create_new(&draft).map_err(unwritable)?,
            rename: Some((draft, path)),
        })
    }

    fn keep(&self) -> io::Result<()> {
        let Some((draft, path)) = &self.rename else {
            return Ok(());
        };
        self.file.sync_all()?;
        fs::rename(draft, path)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some((draft, _)) = &self.rename {
            let _ = fs::remove_file(draft);
        }
    }
}
