//! Writes a day's rows to a folder before retention deletes them.

use std::{
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io::{self, BufWriter},
    path::{Path, PathBuf},
};

use chrono::{NaiveDate, NaiveTime, TimeDelta};
use sqlx::PgPool;
use tempfile::TempPath;
use tokio::task::JoinSet;

use super::export::{Export, PHASES};

/// All that a report reads.
const TABLES: [&str; 4] = ["player_windows", "exposures", "outcomes", PHASES];

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A folder of exports, as `TABLE/DAY.TAG.parquet`. The tag is random, so that no file is ever
/// replaced: not by another database that shares the folder, nor by one restored from a backup.
#[derive(Clone, Debug)]
pub struct Archive(PathBuf);

impl Archive {
    /// Makes the folder if there is none.
    ///
    /// # Errors
    /// If files cannot be written there.
    pub fn open(folder: &Path) -> io::Result<Self> {
        for table in TABLES {
            fs::create_dir_all(folder.join(table))?;
            tempfile::tempfile_in(folder.join(table))?;
        }
        File::open(folder)?.sync_all()?;
        Ok(Self(folder.to_owned()))
    }

    /// Writes one UTC day durably. It is the `write` that
    /// [`upkeep::archive`](slackline_telemetry::upkeep::archive) takes.
    ///
    /// # Errors
    /// If the database cannot be read, or a file cannot be written.
    pub async fn write_day(&self, pool: PgPool, day: NaiveDate) -> Result<(), String> {
        // Encoding would stall whatever else the caller's task serves.
        let mut task = JoinSet::new();
        task.spawn(write_files(self.0.clone(), pool, day));
        let written = task.join_all().await.into_iter().collect::<Result<(), _>>();
        written.map_err(|error| {
            let cause = error.source().map(|it| format!(": {it}"));
            format!("{}: {error}{}", self.0.display(), cause.unwrap_or_default())
        })
    }
}

async fn write_files(folder: PathBuf, pool: PgPool, day: NaiveDate) -> Result<(), Failure> {
    let (start, tag) = (
        day.and_time(NaiveTime::MIN).and_utc(),
        RandomState::new().hash_one(day),
    );
    let mut drafts = Vec::new();
    for table in TABLES {
        let since = Some(start).filter(|_| table != PHASES);
        let export = Export {
            table: table.to_owned(),
            since,
            until: since.map(|it| it + TimeDelta::days(1)),
            ..Export::default()
        };
        let path = folder.join(table).join(format!("{day}.{tag:016x}.parquet"));
        let draft = TempPath::try_from_path(path.with_added_extension("part"))?;
        let mut file = BufWriter::new(File::create_new(&draft)?);
        export.write(&pool, &mut file).await?;
        file.into_inner()?.sync_all()?;
        drafts.push((draft, path));
    }
    // Only now, so that a day that fails again and again leaves nothing behind.
    for (table, (draft, path)) in TABLES.into_iter().zip(drafts) {
        draft.persist(path)?;
        File::open(folder.join(table))?.sync_all()?;
    }
    Ok(())
}
