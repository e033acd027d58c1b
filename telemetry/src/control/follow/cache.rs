//! The last good configuration on disk, for a start without the database.

use std::{fs, io, path::Path};

use serde::{Deserialize, Serialize};
use slackline_experiments::Config;
use slackline_fleet::wire::replace_file;

use crate::control::Snapshot;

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

    pub fn save(&self, path: &Path) -> io::Result<()> {
        let stored = Stored {
            format: FORMAT,
            version: self.snapshot.version,
            config: self.snapshot.config.to_toml(),
            file: self.file.to_toml(),
        };
        replace_file(path, &serde_json::to_vec(&stored)?)
    }
}
