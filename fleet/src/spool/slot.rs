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
    pub(super) lock: File,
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

/// Locks the first free slot, and moves the segments of all other free slots into it.
pub(super) fn claim(spool: &Path) -> Result<(Slot, Vec<Segment>), Error> {
    let mut number = 0_u32;
    let (folder, lock) = loop {
        let folder = spool.join(number.to_string());
        let mut builder = DirBuilder::new();
        // Segments hold players' real ids.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let made = builder.recursive(true).create(&folder);
        made.at("create", &folder)?;
        if let Some(lock) = try_lock(&folder)? {
            break (folder, lock);
        }
        number += 1;
    };
    let last_number = numbered(&folder, ".spool")?.last().map_or(0, |last| last.0);
    let mut slot = Slot {
        folder,
        lock,
        last_number,
    };
    for (_, other) in numbered(spool, "")? {
        if let Some(_lock) = try_lock(&other)? {
            for (_, path) in numbered(&other, ".spool")? {
                fs::rename(&path, slot.next_path()).at("move", &path)?;
            }
        }
    }
    let found = numbered(&slot.folder, ".spool")?.into_iter();
    let segments = found.map(|(_, path)| Segment::open(path));
    Ok((slot, segments.collect::<Result<_, _>>()?))
}

fn try_lock(folder: &Path) -> Result<Option<File>, Error> {
    let lock = if cfg!(unix) {
        File::open(folder)
    } else {
        // Windows cannot lock a folder.
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        options.open(folder.join("lock"))
    };
    let lock = lock.at("open", folder)?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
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
