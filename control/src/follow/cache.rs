//! The last good configuration on disk, for a start without the database.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use serde::{Deserialize, Serialize};
use slackline_experiments::Config;

use crate::Snapshot;

const FORMAT: u32 = 1;

/// What a follower remembers.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Memory {
    pub snapshot: Snapshot,
    /// The watched file as it was last applied.
    pub file: Config,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    version: i64,
    config: String,
    file: String,
}

impl Memory {
    /// A missing cache is an empty one.
    pub fn load(path: &Path) -> io::Result<Self> {
        let stored: Stored = match fs::read(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            bytes => serde_json::from_slice(&bytes?)?,
        };
        if stored.format > FORMAT {
            return Err(io::Error::other("a newer Slackline wrote it"));
        }
        Ok(Self {
            snapshot: Snapshot::parse((stored.version, stored.config)).map_err(io::Error::other)?,
            file: stored.file.parse().map_err(io::Error::other)?,
        })
    }

    /// Replaces the cache in one step. Only its owner can read it, since it names testers.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let stored = Stored {
            format: FORMAT,
            version: self.snapshot.version,
            config: self.snapshot.config.to_toml(),
            file: self.file.to_toml(),
        };
        let folder = std::path::absolute(path)?.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(&stored)?)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }
}
