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
mod keeper;
mod scratch;

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    sync::Mutex,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use slackline_fleet::PathContext;
use sqlx::PgConnection;
use tempfile::TempDir;

use crate::{Error, database};
use binaries::Search;
pub(crate) use scratch::scratch;

pub(crate) const DATABASE: &str = "postgres";
const USER: &str = "slackline";
/// A socket's whole path must fit in 103 bytes, and Postgres adds `/.s.PGSQL.5432`.
const LONGEST_SOCKET_FOLDER: usize = 88;
/// For a start or a stop. Recovery after a crash can take minutes on a slow disk.
const PATIENCE: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(10);

/// How to start a cluster that is not running yet.
pub(crate) struct Setup {
    search: Search,
    /// Whether the data should survive a power cut.
    durable: bool,
}

impl Setup {
    pub(crate) fn lasting() -> Self {
        Self {
            search: Search::of_this_machine(),
            durable: true,
        }
    }
}

/// This process's share in a running cluster.
pub(crate) struct Cluster {
    folder: PathBuf,
    socket_folder: PathBuf,
    /// Holds a link to a socket whose own path is too long.
    _shortcut: Option<TempDir>,
    share: Mutex<Option<Share>>,
}

struct Share {
    users: File,
    lease: File,
    /// Waits for the keeper, if this process started it.
    reaper: Option<JoinHandle<()>>,
}

impl Cluster {
    /// Starts the cluster unless it is running. It may not take connections yet.
    pub(crate) fn join(folder: &Path, setup: &Setup) -> Result<Self, Error> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .at("create", folder)?;
        // These permissions are all that guards the socket.
        fs::set_permissions(folder, fs::Permissions::from_mode(0o700)).at("protect", folder)?;
        let folder = folder.canonicalize().at("find", folder)?;
        let (socket_folder, shortcut) = short_path(folder.join("cluster"))?;

        let door = lock_file(&folder, "door")?;
        door.lock().at("lock", &folder)?;
        let users = lock_file(&folder, "users")?;
        users.lock_shared().at("lock", &folder)?;
        let (lease, reaper) = match keeper::join(&folder)? {
            Some(lease) => (lease, None),
            None => keeper::start(&folder, setup).map(|(lease, reaper)| (lease, Some(reaper)))?,
        };
        let share = Mutex::new(Some(Share {
            users,
            lease,
            reaper,
        }));
        Ok(Self {
            folder,
            socket_folder,
            _shortcut: shortcut,
            share,
        })
    }

    /// Names everything, so that `PGPORT` and its like cannot lead elsewhere.
    pub(crate) fn url(&self, database: &str) -> String {
        let encode = |&byte: &u8| match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'/' | b'.' | b'-' | b'_' => {
                char::from(byte).to_string()
            }
            _ => format!("%{byte:02X}"),
        };
        let host: String = self
            .socket_folder
            .as_os_str()
            .as_bytes()
            .iter()
            .map(encode)
            .collect();
        format!("postgres:///{database}?host={host}&port=5432&user={USER}&sslmode=disable")
    }

    /// Waits until the cluster takes connections.
    pub(crate) async fn connect(&self) -> Result<PgConnection, Error> {
        let options = database::parse(&self.url(DATABASE))?;
        let began = Instant::now();
        loop {
            match database::connect(&options).await {
                Err(Error::Unreachable { .. }) if began.elapsed() < PATIENCE => {}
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
        let Some(share) = self.share.lock().ok().and_then(|mut share| share.take()) else {
            return;
        };
        let Ok(door) = lock_file(&self.folder, "door") else {
            return;
        };
        let _ = door.lock();
        drop(share.lease);
        if share.users.try_lock().is_ok() && await_stop(&self.folder).is_ok() {
            let _ = share.reaper.map(JoinHandle::join);
        }
        // Before the door opens, and whatever copies a forking thread holds.
        let _ = share.users.unlock();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.leave();
    }
}

fn short_path(folder: PathBuf) -> Result<(PathBuf, Option<TempDir>), Error> {
    if folder
        .to_str()
        .is_some_and(|path| path.len() <= LONGEST_SOCKET_FOLDER && !path.contains(','))
    {
        return Ok((folder, None));
    }
    // Not TMPDIR, which can be just as long.
    let shortcut = temporary_folder(Path::new("/tmp"))?;
    let link = shortcut.path().join("socket");
    symlink(&folder, &link).at("create", &link)?;
    Ok((link, Some(shortcut)))
}

fn temporary_folder(parent: &Path) -> Result<TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix("slackline-")
        .permissions(fs::Permissions::from_mode(0o700));
    Ok(builder
        .tempdir_in(parent)
        .at("create a folder in", parent)?)
}

fn lock_file(folder: &Path, name: &str) -> Result<File, Error> {
    let path = folder.join(name);
    OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(&path)
        .at("open", &path)
        .map_err(Error::from)
}

/// Waits until no process of the cluster lives, and returns `alive`, locked.
fn await_stop(folder: &Path) -> Result<File, Error> {
    let alive = lock_file(folder, "alive")?;
    let began = Instant::now();
    while alive.try_lock().is_err() {
        if began.elapsed() > PATIENCE {
            let pid_file = folder.join("cluster/postmaster.pid");
            let problem = format!(
                "Postgres does not stop; its id is in {}",
                pid_file.display()
            );
            return Err(failure(folder, &problem));
        }
        thread::sleep(POLL);
    }
    Ok(alive)
}

fn failure(folder: &Path, problem: &str) -> Error {
    let path = folder.join("log");
    let log = fs::read(&path).unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    let lines: Vec<_> = log.lines().collect();
    let end = lines[lines.len().saturating_sub(6)..].join("\n  ");
    Error::Private(format!(
        "the private database failed: {problem}. {} ends:\n  {end}",
        path.display()
    ))
}

#[cfg(test)]
mod tests;
