//! Shares a spool's folder between processes, and finds what dead ones left in it.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    path::{Path, PathBuf},
};

use super::segment::Segment;
use crate::{Error, PathContext};

/// A numbered folder that one process writes to.
pub(super) struct Slot {
    folder: PathBuf,
    _lock: Lock,
    /// No segment in the slot has a higher number.
    last_number: u64,
}

impl Slot {
    /// A name for a new segment.
    pub(super) fn next_path(&mut self) -> PathBuf {
        self.last_number += 1;
        self.folder.join(format!("{:012}.spool", self.last_number))
    }
}

/// What a process finds in the spool's folder when it starts.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    /// Earlier processes left segments.
    pub(super) has_rows: bool,
    /// Another process holds a slot.
    pub(super) is_shared: bool,
}

/// Locks the first free slot, and moves the segments of all other free slots into it.
pub(super) fn claim(spool: &Path) -> Result<(Slot, Vec<Segment>, Usage), Error> {
    let mut number = 0_u32;
    let (folder, lock) = loop {
        let folder = spool.join(number.to_string());
        if let Some(lock) = lock_folder(&folder, false)? {
            break (folder, lock);
        }
        number += 1;
    };
    let last_number = numbered(&folder, ".spool")?.last().map_or(0, |last| last.0);
    let mut slot = Slot {
        folder,
        _lock: lock,
        last_number,
    };
    let mut usage = Usage::default();
    for (_, other) in numbered(spool, "")? {
        let Some(_lock) = lock_folder(&other, false)? else {
            usage.is_shared |= other != slot.folder;
            continue;
        };
        for (_, path) in numbered(&other, ".spool")? {
            fs::rename(&path, slot.next_path()).at("move", &path)?;
        }
    }
    let found = numbered(&slot.folder, ".spool")?.into_iter();
    let segments = found.map(|(_, path)| Segment::open(path));
    let segments = segments.collect::<Result<Vec<_>, _>>()?;
    usage.has_rows = !segments.is_empty();
    Ok((slot, segments, usage))
}

/// A folder's lock, which is given up when this is dropped.
pub(super) struct Lock(File);

impl Drop for Lock {
    /// Closing the file is not enough: a child between its fork and its exec has it open too.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Makes `folder` if there is none, and locks it. `None` if another process holds it, unless we `wait`.
pub(super) fn lock_folder(folder: &Path, wait: bool) -> Result<Option<Lock>, Error> {
    let mut builder = DirBuilder::new();
    // Segments hold players' real ids.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let made = builder.recursive(true).create(folder);
    made.at("create", folder)?;
    let lock = if cfg!(unix) {
        File::open(folder)
    } else {
        // Windows cannot lock a folder.
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        options.open(folder.join("lock"))
    };
    let lock = lock.at("open", folder)?;
    let locked = match wait {
        true => lock.lock().map_err(TryLockError::Error),
        false => lock.try_lock(),
    };
    match locked {
        Ok(()) => Ok(Some(Lock(lock))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause).at("lock", folder),
    }
}

/// The entries named by a number and `suffix`, in order. Others are not ours.
fn numbered(folder: &Path, suffix: &str) -> Result<Vec<(u64, PathBuf)>, Error> {
    let entries = fs::read_dir(folder).at("read", folder)?.flatten();
    let number = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let number: u64 = name.to_str()?.strip_suffix(suffix)?.parse().ok()?;
        (number < 1 << 62).then(|| (number, entry.path()))
    };
    let mut entries: Vec<_> = entries.filter_map(number).collect();
    entries.sort();
    Ok(entries)
}
