//! The private Postgres: a real cluster in the data folder, shared by the commands that use it.
//!
//! | in its folder | what it is |
//! | --- | --- |
//! | `cluster/` | Postgres's own files, and its only socket |
//! | `log` | its output since it last started |
//! | `door` | locked by a process while it joins or leaves |
//! | `users` | share-locked by every process that has joined |
//! | `lease` | a FIFO that those processes hold open, and that the [`keeper`] reads |
//! | `alive` | locked for as long as the keeper or any process of Postgres lives |

mod account;
mod binaries;
mod files;
mod keeper;
mod scratch;

use std::{
    fs::{self, DirBuilder, File},
    os::unix::fs::{DirBuilderExt, symlink},
    path::{Path, PathBuf},
    time::Instant,
};

use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use slackline_fleet::PathContext;
use sqlx::PgConnection;
use tempfile::TempDir;

use crate::{Error, connection};
pub(crate) use binaries::Setup;
use files::{POLL, TIMEOUT, await_stop, failure, lock_file, owner_only, temporary_folder};
use keeper::{Lease, USER};
pub(crate) use scratch::scratch;

pub(crate) const DATABASE: &str = "postgres";
/// A socket's whole path must fit in 103 bytes, and Postgres adds `/.s.PGSQL.5432`.
const LONGEST_SOCKET_FOLDER: usize = 88;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.');

/// This process's share in a running cluster.
pub(crate) struct Cluster {
    folder: PathBuf,
    socket_folder: PathBuf,
    /// Holds a link to a socket whose own path is too long.
    _shortcut: Option<TempDir>,
    users: File,
    /// `None` once this process has left.
    lease: Mutex<Option<Lease>>,
}

impl Cluster {
    /// Starts the cluster unless it is running. It may not take connections yet.
    pub(crate) fn join(folder: &Path, setup: &Setup) -> Result<Self, Error> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        made.at("create", folder)?;
        // These permissions are all that guards the socket.
        fs::set_permissions(folder, owner_only()).at("protect", folder)?;
        let folder = folder.canonicalize().at("find", folder)?;
        let (socket_folder, _shortcut) = short_path(folder.join("cluster"))?;

        let door = lock_file(&folder, "door")?;
        door.lock().at("lock", &folder)?;
        let users = lock_file(&folder, "users")?;
        users.lock_shared().at("lock", &folder)?;
        let lease = match keeper::join(&folder)? {
            Some(fifo) => (fifo, None),
            None => keeper::start(&folder, setup)?,
        };
        Ok(Self {
            folder,
            socket_folder,
            _shortcut,
            users,
            lease: Mutex::new(Some(lease)),
        })
    }

    /// Names everything, so that `PGPORT` and its like cannot lead elsewhere.
    pub(crate) fn url(&self, database: &str) -> String {
        let host = percent_encode(self.socket_folder.as_os_str().as_encoded_bytes(), ESCAPED);
        format!("postgres:///{database}?host={host}&port=5432&user={USER}&sslmode=disable")
    }

    /// Waits until the cluster takes connections.
    pub(crate) async fn connect(&self) -> Result<PgConnection, Error> {
        let options = connection::pool(&self.url(DATABASE))?.connect_options();
        let began = Instant::now();
        loop {
            match connection::connect(&options).await {
                Err(Error::Unreachable { .. }) if began.elapsed() < TIMEOUT => {}
                outcome => return outcome,
            }
            if lock_file(&self.folder, "alive")?.try_lock_shared().is_ok() {
                return Err(failure(&self.folder, "Postgres stopped as it started"));
            }
            tokio::time::sleep(3 * POLL).await;
        }
    }

    /// Lets go. The last user waits until every process of the cluster has ended.
    pub(crate) fn leave(&self) {
        let Some((fifo, reaper)) = self.lease.lock().take() else {
            return;
        };
        let _door = lock_file(&self.folder, "door").inspect(|door| drop(door.lock()));
        drop(fifo);
        if self.users.try_lock().is_ok() && await_stop(&self.folder).is_ok() {
            let _ = reaper.map(|thread| thread.join());
        }
        // Before the door opens, and whatever copies a forking thread holds.
        let _ = self.users.unlock();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.leave();
    }
}

fn short_path(folder: PathBuf) -> Result<(PathBuf, Option<TempDir>), Error> {
    let fits = |path: &str| path.len() <= LONGEST_SOCKET_FOLDER && !path.contains(',');
    if folder.to_str().is_some_and(fits) {
        return Ok((folder, None));
    }
    // Not TMPDIR, which can be just as long.
    let shortcut = temporary_folder(Path::new("/tmp"))?;
    let link = shortcut.path().join("socket");
    symlink(&folder, &link).at("create", &link)?;
    Ok((link, Some(shortcut)))
}

#[cfg(test)]
mod tests;
