//! The spool: records on disk until the destination has confirmed them.
//!
//! Each process locks one numbered slot of the spool's folder, and takes over what others left
//! in slots that nobody holds. A slot has segments, which are files of checksummed
//! [frames](slackline_rows::frame). A segment is delivered whole and then deleted, so there is no
//! read position to keep. In an outage segments fill up, and so make large batches.

mod count;
mod segment;
mod slot;

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use crate::Error;
pub(crate) use count::RecordCount;
pub(crate) use segment::{Contents, Frame, Segment};
pub use segment::{MAX_BATCH_BYTES, salvage, unpack};

/// A segment takes no more frames once it has this much JSON.
const SEGMENT_BYTES: usize = 8 << 20;
/// What may wait in memory, compressed, while the disk takes nothing.
const MEMORY_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(crate) struct Spool {
    /// Our slot and its lock; `None` if the disk had no room even for that.
    slot: Option<(PathBuf, File)>,
    limit: u64,
    last_number: u64,
    /// Oldest first.
    sealed: VecDeque<Segment>,
    /// The segment that frames are being appended to.
    open: Option<Open>,
    /// Of all segments, those being delivered included.
    bytes: u64,
    memory_bytes: u64,
}

struct Open {
    segment: Segment,
    file: File,
    json_bytes: usize,
}

/// Why a frame is not on disk.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AppendError {
    #[error(
        "dropping rows: the spool is at its limit of {0} bytes; bring the database back, or raise --spool-limit"
    )]
    AtLimit(u64),
    #[error("cannot write to the spool ({0}); rows wait in memory, where a kill loses them")]
    InMemory(io::Error),
    #[error("dropping rows: cannot write to the spool ({0})")]
    Lost(io::Error),
}

impl Spool {
    pub(crate) fn open(folder: &Path, limit: u64) -> Result<Self, Error> {
        let empty = Self {
            limit,
            ..Self::default()
        };
        let claimed = match slot::claim(folder) {
            Err(Error::File { cause, .. }) if is_full(&cause) => return Ok(empty),
            claimed => claimed?,
        };
        Ok(Self {
            slot: Some((claimed.folder, claimed.lock)),
            last_number: claimed.last_number,
            bytes: claimed.segments.iter().map(|segment| segment.bytes).sum(),
            sealed: claimed.segments.into(),
            ..empty
        })
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The segments that are not out for delivery, oldest first.
    pub(crate) fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.sealed
            .iter()
            .chain(self.open.as_ref().map(|open| &open.segment))
    }

    /// Once this returns `Ok`, the frame survives a kill or a power cut.
    pub(crate) fn append(&mut self, frame: Frame) -> Result<(), AppendError> {
        let bytes = frame.bytes.len() as u64;
        if self.bytes + bytes > self.limit {
            return Err(AppendError::AtLimit(self.limit));
        }
        let Err(cause) = self.write(&frame) else {
            self.bytes += bytes;
            return Ok(());
        };
        self.abandon_write();
        if self.memory_bytes + bytes > MEMORY_BYTES {
            return Err(AppendError::Lost(cause));
        }
        self.bytes += bytes;
        self.memory_bytes += bytes;
        self.sealed.push_back(Segment::in_memory(frame));
        Err(AppendError::InMemory(cause))
    }

    fn write(&mut self, frame: &Frame) -> io::Result<()> {
        let open = match &mut self.open {
            Some(open) => open,
            none => {
                let (folder, _) = self.slot.as_ref().ok_or(io::ErrorKind::StorageFull)?;
                self.last_number += 1;
                let (segment, file) =
                    Segment::create(slot::segment_path(folder, self.last_number))?;
                none.insert(Open {
                    segment,
                    file,
                    json_bytes: 0,
                })
            }
        };
        open.segment.append(&mut open.file, frame)?;
        open.json_bytes += frame.json_bytes;
        if open.json_bytes >= SEGMENT_BYTES {
            self.sealed
                .extend(self.open.take().map(|open| open.segment));
        }
        Ok(())
    }

    /// Cuts off the part of a frame that was written, and closes the segment.
    fn abandon_write(&mut self) {
        let Some(Open { segment, file, .. }) = self.open.take() else {
            return;
        };
        let _ = file.set_len(segment.bytes);
        if segment.bytes == 0 {
            self.remove(segment);
        } else {
            self.sealed.push_back(segment);
        }
    }

    /// Hands out the oldest segment, to come back through `remove` or `put_back`.
    pub(crate) fn take(&mut self) -> Option<Segment> {
        self.sealed
            .pop_front()
            .or_else(|| self.open.take().map(|open| open.segment))
    }

    pub(crate) fn put_back(&mut self, segment: Segment) {
        let index = self
            .sealed
            .partition_point(|other| other.created < segment.created);
        self.sealed.insert(index, segment);
    }

    pub(crate) fn remove(&mut self, segment: Segment) {
        self.bytes -= segment.bytes;
        match segment.path() {
            // If this fails, the next process delivers it again, which does no harm.
            Some(path) => drop(fs::remove_file(path)),
            None => self.memory_bytes -= segment.bytes,
        }
    }

    /// Lets another process have the slot.
    pub(crate) fn release(&mut self) {
        if let Some((_, lock)) = self.slot.take() {
            let _ = lock.unlock();
        }
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
    )
}
