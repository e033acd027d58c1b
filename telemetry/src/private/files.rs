//! The files through which the processes that share a cluster find each other.

use std::{
    fs::{self, File, Permissions},
    os::unix::prelude::*,
    path::Path,
    time::{Duration, Instant},
};

use slackline_fleet::PathContext;
use tempfile::TempDir;

use crate::Error;

/// For a start or a stop. Recovery after a crash can take minutes on a slow disk.
pub(super) const TIMEOUT: Duration = Duration::from_secs(300);
pub(super) const POLL: Duration = Duration::from_millis(10);

pub(super) fn owner_only() -> Permissions {
    Permissions::from_mode(0o700)
}

pub(super) fn temporary_folder(parent: &Path) -> Result<TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("slackline-").permissions(owner_only());
    Ok(builder
        .tempdir_in(parent)
        .at("create a folder in", parent)?)
}

pub(super) fn lock_file(folder: &Path, name: &str) -> Result<File, Error> {
    let (path, mut options) = (folder.join(name), File::options());
    options.create(true).append(true).mode(0o600);
    Ok(options.open(&path).at("open", &path)?)
}

/// Waits until no process of the cluster lives, and returns `alive`, locked.
pub(super) fn await_stop(folder: &Path) -> Result<File, Error> {
    let (alive, began) = (lock_file(folder, "alive")?, Instant::now());
    while alive.try_lock().is_err() {
        if began.elapsed() > TIMEOUT {
            let problem = "Postgres does not stop; its process id is in cluster/postmaster.pid";
            return Err(failure(folder, problem));
        }
        std::thread::sleep(POLL);
    }
    Ok(alive)
}

/// An error that shows the end of the log.
pub(super) fn failure(folder: &Path, problem: &'static str) -> Error {
    let path = folder.join("log");
    let log = fs::read(&path).unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    let lines: Vec<_> = log.lines().collect();
    let end = lines[lines.len().saturating_sub(6)..].join("\n  ");
    Error::Private(problem, path, end)
}
