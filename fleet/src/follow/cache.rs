//! The last good experiments on disk, for a start during an outage.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use serde::{Deserialize, Serialize};
use slackline_experiments::Config;

use super::source::Snapshot;
use crate::protocol::Document;

const FORMAT: u32 = 1;

/// What a follower keeps across restarts.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Cache {
    pub snapshot: Snapshot,
    /// The source's version that `snapshot` came from, as it was sent.
    pub held: Document,
    /// The watched file as it was last applied.
    pub file: Config,
}

/// The file's JSON. Behind ingest, version 0.1.0 wrote the document alone.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(default)]
    format: u32,
    #[serde(flatten)]
    document: Document,
    #[serde(default)]
    file: String,
    held: Option<Document>,
}

impl Cache {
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
            snapshot: Snapshot::try_from(&stored.document).map_err(io::Error::other)?,
            held: stored.held.unwrap_or(stored.document),
            file: stored.file.parse().map_err(io::Error::other)?,
        })
    }

    /// Replaces the file atomically. Only its owner can read it, since it names testers.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let stored = Stored {
            format: FORMAT,
            document: Document {
                version: self.snapshot.version,
                config: self.snapshot.config.to_toml(),
                lineage: None,
            },
            held: Some(self.held.clone()),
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
