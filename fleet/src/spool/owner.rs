//! Whose rows a spool holds, so that they never go to another database.
//!
//! The file `destination` in the spool's folder has the addresses that it was used with and, once
//! one of them has answered, the database's id. The id decides where both sides know it, so a
//! database may move or get an ingest service. A spool without the file, or one that is not in use,
//! goes to whoever opens it.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::slot::{Usage, lock_folder};
use crate::Error;

const FILE: &str = "destination";
const MAX_ADDRESSES: usize = 32;
/// How long a start waits for the database's id at a known address. With no answer, it goes on.
const KNOWN_ADDRESS_TIMEOUT: Duration = Duration::from_secs(2);
/// The same at a new address. With no answer, the start fails.
const NEW_ADDRESS_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stored {
    /// The most recent first.
    addresses: Vec<String>,
    database: Option<String>,
}

/// One process's claim on a spool's folder for its destination.
pub(crate) struct Owner {
    folder: PathBuf,
    /// The database's id as this process last wrote it.
    database: Option<String>,
    addresses: Vec<String>,
}

impl Owner {
    /// Claims `folder` for the destination at `addresses`, whose id `ask` fetches. The caller holds
    /// the folder's lock.
    pub(super) async fn claim(
        folder: &Path,
        usage: Usage,
        addresses: Vec<String>,
        ask: impl Future<Output = Result<Option<String>, Error>>,
    ) -> Result<Self, Error> {
        let mut owner = Self {
            folder: folder.to_owned(),
            database: None,
            addresses,
        };
        let mut kept = Stored::default();
        if let Some(stored) = owner.read() {
            let is_known = (owner.addresses.iter()).any(|it| stored.addresses.contains(it));
            if usage.has_rows || (usage.is_shared && !is_known) {
                owner.check(&stored, is_known, ask).await?;
                kept = stored;
            } else if is_known {
                kept = stored;
            } else {
                // On a full disk the new file is not written, and the old one must not stand for it.
                let _ = fs::remove_file(folder.join(FILE));
            }
        }
        owner.write(kept);
        Ok(owner)
    }

    async fn check(
        &self,
        stored: &Stored,
        is_known: bool,
        ask: impl Future<Output = Result<Option<String>, Error>>,
    ) -> Result<(), Error> {
        let timeout = match is_known {
            true => KNOWN_ADDRESS_TIMEOUT,
            false => NEW_ADDRESS_TIMEOUT,
        };
        let answer = match stored.database {
            None => Ok(None),
            Some(_) => match tokio::time::timeout(timeout, ask).await {
                Ok(answer) => answer.map_err(|error| error.to_string()),
                Err(_) => Err("it does not answer".to_owned()),
            },
        };
        let previous = stored.addresses.first();
        let previous = previous.map_or("an unknown destination", String::as_str);
        let relation = match answer {
            Ok(Some(id)) if Some(&id) == stored.database.as_ref() => return Ok(()),
            Ok(Some(_)) => "is now",
            _ if is_known => return Ok(()),
            Ok(None) => "may be",
            Err(cause) => {
                return Err(Error::UncheckedSpool {
                    folder: self.folder.clone(),
                    previous: previous.to_owned(),
                    cause,
                });
            }
        };
        Err(Error::Invalid(format!(
            "the spool {} belongs to {previous}, and {} {relation} another database; give each \
             destination a data folder of its own (--data). To send the spool's rows here all the \
             same, delete {}",
            self.folder.display(),
            self.addresses.join(","),
            self.folder.join(FILE).display()
        )))
    }

    /// Notes the id that came with a receipt.
    pub(crate) fn learn(&mut self, database: Option<String>) {
        if database.is_some() && database != self.database {
            self.database = database;
            // A process that is starting holds the lock, and may take seconds. A later receipt will do.
            match lock_folder(&self.folder, false) {
                Ok(Some(_lock)) => self.write(self.read().unwrap_or_default()),
                _ => self.database = None,
            }
        }
    }

    /// A file that cannot be read names an owner that nobody matches.
    fn read(&self) -> Option<Stored> {
        match fs::read(self.folder.join(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            bytes => Some(serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default()),
        }
    }

    /// Stores what this process knows on top of `old`. A full disk must not stop deliveries, so a
    /// failure only means that the next receipt tries again.
    fn write(&mut self, old: Stored) {
        let earlier = (old.addresses.iter()).filter(|it| !self.addresses.contains(it));
        let addresses = self.addresses.iter().chain(earlier).take(MAX_ADDRESSES);
        let new = Stored {
            addresses: addresses.cloned().collect(),
            database: self.database.clone().or(old.database.clone()),
        };
        let replace = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(&new)?)?;
            file.as_file().sync_all()?;
            file.persist(self.folder.join(FILE))?;
            Ok(())
        };
        if new != old && replace().is_err() {
            self.database = None;
        }
    }
}
