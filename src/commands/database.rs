//! `slackline database …`.

use std::io::{self, Write};

use slackline_telemetry::{
    Database, Migrate, Pseudonyms, query,
    upkeep::{self, Retention, Status},
};

use crate::{
    exit::bad_input,
    flags::{
        archive::ArchiveArgs,
        database::{DatabaseArgs, failure},
    },
    format::Format,
    signals::Signals,
};

const OUT_OF_REACH: &str = "\
That is all in the database. This command cannot reach:
  - recordings that servers wrote to --record-dir, which hold the real id;
  - servers' spools, which hold it until they are delivered (the database refuses those rows);
  - a player who is still connected, and so makes new rows. Run this again once they have left;
  - for a tester: your experiment files, and each server's cache until it next polls;
  - exports, archives and backups. After a restore, run this again.";

#[derive(clap::Args)]
#[command(mut_args(|arg| arg.global(true)))]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what is stored, and what was set aside
    Status {
        #[arg(long, value_enum, default_value = "table")]
        format: Format,
    },
    /// Set up or upgrade the schema. `serve` and `ingest` do so too, and no other command upgrades it
    Migrate,
    /// Run the private database until Ctrl-C, and print its URL for psql and other tools
    Start,
    /// Show or change for how many days data is kept
    Retention(RetentionChange),
    /// Store the rows that were set aside for their time, as when a writer's clock was behind
    Reload,
    /// Delete all that is stored about one player
    Forget {
        /// The player's id or pseudonym
        player: String,
    },
    /// Print the pseudonym under which a player's rows are stored
    Pseudonym {
        /// The player's id
        player: String,
    },
    /// Give a new database another's key for pseudonyms, so that one report can span both
    CopyKey {
        /// The URL of the database that has the key
        from: String,
    },
    /// Give a role read-only access. A role that does not exist is made, and its password printed
    Reader {
        /// The role's name
        #[arg(default_value = "slackline_reader")]
        role: String,
    },
}

#[derive(clap::Args)]
struct RetentionChange {
    /// Windows, shadow scores, server health and totals by minute
    #[arg(long, value_name = "DAYS")]
    windows: Option<u16>,
    /// Recordings
    #[arg(long, value_name = "DAYS")]
    recordings: Option<u16>,
    /// Totals by hour, by day and by player, and exposures
    #[arg(long, value_name = "DAYS")]
    totals: Option<u16>,
    /// Delete what is too old now; a running server does so every ten minutes
    #[arg(long)]
    apply: bool,
    /// Let old days be deleted again without having been archived
    #[arg(long, conflicts_with = "archive")]
    no_archive: bool,
    #[command(flatten)]
    archive: ArchiveArgs,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let database = match &self.action {
            Action::Start if self.database.url.is_some() => {
                return Err(bad_input(
                    "`database start` runs the private database; leave out --database-url and \
                     unset SLACKLINE_DATABASE_URL",
                ));
            }
            Action::Status { .. } | Action::Forget { .. } | Action::Pseudonym { .. } => {
                self.database.open_existing().await?
            }
            // A setting made in a new, empty database would seem to have reached the real one.
            Action::Retention(_) | Action::Reload if !self.database.exists() => {
                self.database.open_existing().await?
            }
            Action::Migrate => self.database.open_with(Migrate::Always).await?,
            _ => self.database.open().await?,
        };
        let done = self.action.run(&database).await;
        database.close().await;
        done
    }
}

impl Action {
    async fn run(self, database: &Database) -> anyhow::Result<()> {
        let (pool, mut out) = (database.pool(), io::stdout());
        match self {
            Self::Status { format } => {
                let status = upkeep::status(pool).await.map_err(failure)?;
                match format {
                    Format::Table => print_status(&mut out, &status)?,
                    Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&status)?)?,
                }
            }
            Self::Migrate => writeln!(out, "The schema is up to date.")?,
            Self::Start => {
                let mut signals = Signals::catch()?;
                writeln!(out, "{}", database.url())?;
                eprintln!("The private database runs until Ctrl-C.");
                signals.next().await;
            }
            Self::Retention(change) => {
                let before = upkeep::retention(pool).await.map_err(failure)?;
                let keep = Retention {
                    windows_days: change.windows.unwrap_or(before.windows_days),
                    recordings_days: change.recordings.unwrap_or(before.recordings_days),
                    totals_days: change.totals.unwrap_or(before.totals_days),
                };
                let archive = change.archive.open()?;
                if archive.is_some() {
                    upkeep::start_archiving(pool).await.map_err(failure)?;
                }
                if keep != before {
                    upkeep::set_retention(pool, keep).await.map_err(failure)?;
                }
                writeln!(out, "Keeping {}.", in_words(keep))?;
                if change.no_archive {
                    upkeep::stop_archiving(pool).await.map_err(failure)?;
                }
                if let Some(archive) = archive {
                    let days = upkeep::archive(pool, |pool, day| archive.write_day(pool, day));
                    writeln!(out, "Days archived: {}", days.await.map_err(failure)?)?;
                }
                if change.apply {
                    database.fold().await.map_err(failure)?;
                    let dropped = upkeep::expire(&mut *pool.acquire().await?)
                        .await
                        .map_err(failure)?;
                    writeln!(out, "Partitions dropped: {dropped}")?;
                }
            }
            Self::Reload => {
                let loaded = database.reload().await.map_err(failure)?;
                writeln!(out, "Records that are no longer set aside: {loaded}")?;
            }
            Self::Forget { player } => {
                match database.forget(&player).await.map_err(failure)? {
                    0 => writeln!(
                        out,
                        "No window was stored for that player; any other data is deleted."
                    )?,
                    windows => writeln!(out, "Deleted the player's data. Windows: {windows}")?,
                }
                writeln!(out, "{OUT_OF_REACH}")?;
            }
            Self::Pseudonym { player } => {
                let pseudonym = query::pseudonym(pool, &player).await.map_err(failure)?;
                writeln!(out, "{pseudonym}")?;
            }
            Self::CopyKey { from } => {
                let from = Database::open_with(&from, Migrate::Never)
                    .await
                    .map_err(failure)?;
                let copied = Pseudonyms::copy_key(from.pool(), pool).await;
                from.close().await;
                copied.map_err(failure)?;
                writeln!(
                    out,
                    "The key is copied. Restart any server or ingest service on this database."
                )?;
            }
            Self::Reader { role } => {
                let password = upkeep::grant_reader(pool, &role).await.map_err(failure)?;
                eprintln!("The role {role:?} can read the views.");
                if let Some(password) = password {
                    eprintln!("It is new. This is its password, which is not shown again:");
                    writeln!(out, "{password}")?;
                }
            }
        }
        Ok(())
    }
}

fn in_words(keep: Retention) -> String {
    format!(
        "windows for {} days, recordings for {}, totals for {}",
        keep.windows_days, keep.recordings_days, keep.totals_days
    )
}

fn print_status(out: &mut impl Write, status: &Status) -> io::Result<()> {
    writeln!(out, "Postgres   {}", status.postgres)?;
    writeln!(out, "schema     version {}", status.schema)?;
    writeln!(out, "size       {} MB", status.bytes / 1_000_000)?;
    write!(out, "windows    {}", status.windows)?;
    if let Some((first, last)) = status.first.zip(status.last) {
        let [first, last] = [first, last].map(|time| time.format("%F %T"));
        write!(out, ", from {first} to {last} UTC")?;
    }
    writeln!(out, "\nkeeping    {}", in_words(status.retention))?;
    if status.is_archived {
        writeln!(out, "archive    a day is deleted only once it is archived")?;
    }
    for job in &status.jobs {
        let state = if job.is_stopped {
            "has STOPPED, and "
        } else {
            ""
        };
        write!(out, "job        {} {state}", job.job)?;
        match job.succeeded_at {
            Some(time) => write!(out, "last succeeded at {} UTC", time.format("%F %T"))?,
            None => write!(out, "has not succeeded yet")?,
        }
        match &job.problem {
            Some(problem) => writeln!(out, "; its last turn failed: {problem}")?,
            None => writeln!(out)?,
        }
    }
    writeln!(out, "set aside  {}", status.set_aside)?;
    for (reason, count) in &status.reasons {
        // A reason can quote what a sender wrote.
        let reason = reason.replace(char::is_control, " ");
        writeln!(out, "{count:>12}  {reason}")?;
    }
    Ok(())
}
