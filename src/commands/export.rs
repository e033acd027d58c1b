//! `slackline export`.

use std::{
    fs::{self, File},
    io::{self, BufWriter, IsTerminal, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use slackline_analysis::parquet::{self, Export, ExportError};
use slackline_rows::Record;
use slackline_telemetry::{
    control::Store,
    query::{self, RecordingFilter},
};
use sqlx::PgPool;
use tempfile::TempPath;

use crate::{
    exit::bad_input,
    flags::{
        database::{DatabaseArgs, failure},
        time_range::TimeRange,
    },
    signals::Signals,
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
    #[command(flatten)]
    times: TimeRange,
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
        self.times.check()?;
        self.check_name()?;
        let (file, draft) = create(&self.file)?;
        let mut signals = Signals::catch()?;
        let database = self.database.open_existing().await?;
        let mut writer = BufWriter::new(&file);
        let written = tokio::select! {
            written = self.write(database.pool(), &mut writer) => written,
            _ = signals.next() => Err(anyhow::anyhow!("stopped before the export was complete")),
        };
        database.close().await;
        let (count, place) = (written?, self.file.display());
        let finished = writer.flush().and_then(|()| match draft {
            Some((draft, path)) => file.sync_all().and_then(|()| Ok(draft.persist(path)?)),
            None => Ok(()),
        });
        finished.with_context(|| format!("cannot write {place}"))?;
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
        if others.any(|other| ending.eq_ignore_ascii_case(other)) {
            let (file, table) = (self.file.display(), &self.table);
            return Err(bad_input(format!(
                "{file}: {table} is exported only as {format}; end the name in .{right}"
            )));
        }
        Ok(())
    }

    /// Writes the rows, and refuses a misspelt experiment if that is why there are none.
    async fn write(&self, pool: &PgPool, file: impl Write) -> anyhow::Result<u64> {
        let count = match self.table.as_str() {
            RECORDINGS => self.write_recordings(pool, file).await?,
            _ => self.write_parquet(pool, file).await?,
        };
        if let (0, Some(name)) = (count, &self.experiment) {
            let names = Store::new(pool.clone()).names().await?;
            if !names.contains(name) {
                let problem = format!("unknown experiment {name:?}; there are {names:?}");
                return Err(bad_input(format!("--experiment: {problem}")));
            }
        }
        Ok(count)
    }

    async fn write_parquet(&self, pool: &PgPool, file: impl Write) -> anyhow::Result<u64> {
        let export = Export {
            table: self.table.clone(),
            since: self.times.since,
            until: self.times.until,
            experiment: self.experiment.clone(),
            player: self.player.clone(),
        };
        let written = async {
            if let Some(day) = export.last_expired_day(pool).await? {
                tracing::warn!(
                    "rows up to and including {day} are missing, because retention has deleted them; \
                     their totals remain (--table player_totals), and so does any archive"
                );
            }
            export.write(pool, file).await
        };
        written.await.map_err(|error| match error {
            ExportError::UnknownTable(_) | ExportError::UnknownFilter(..) => bad_input(error),
            ExportError::Database(error) => failure(error),
            other => other.into(),
        })
    }

    async fn write_recordings(&self, pool: &PgPool, mut file: impl Write) -> anyhow::Result<u64> {
        let filter = RecordingFilter {
            since: self.times.since,
            until: self.times.until,
            experiment: self.experiment.clone(),
            player: self.player.clone(),
            sessions: self.sessions,
            ..RecordingFilter::default()
        };
        let sessions = query::recordings(pool, &filter).await.map_err(failure)?;
        let (found, mut count) = (sessions.len(), 0);
        if found == self.sessions as usize {
            tracing::warn!("these are the newest {found} sessions; raise --sessions for more");
        }
        for record in sessions.into_iter().flatten().map(Record::Recording) {
            writeln!(file, "{}", serde_json::to_string(&record)?)?;
            count += 1;
        }
        Ok(count)
    }
}

/// Opens the output. Unless that is a pipe or a device, it is a draft, which comes with the name
/// to give it once it is whole. A failure therefore leaves the old file as it was.
fn create(path: &Path) -> anyhow::Result<(File, Option<(TempPath, PathBuf)>)> {
    if path == Path::new("-") {
        if io::stdout().is_terminal() {
            let problem = "standard output is a terminal; name a file, or redirect it";
            return Err(bad_input(problem));
        }
        return Ok((io::stdout().as_fd().try_clone_to_owned()?.into(), None));
    }
    let unwritable = |cause| bad_input(format!("cannot write {}: {cause}", path.display()));
    if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
        return Ok((File::create(path).map_err(unwritable)?, None));
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let draft = path.with_added_extension(format!("{}.part", std::process::id()));
    let file = File::create_new(&draft).map_err(unwritable)?;
    Ok((file, Some((TempPath::try_from_path(draft)?, path))))
}
