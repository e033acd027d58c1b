//! The spool: records on disk until the destination has confirmed them.
//!
//! Each process locks one numbered slot of the spool's folder, and takes over what others left
//! in slots that nobody holds. A slot has segments, which are files of checksummed
//! [frames](slackline_rows::frame). A segment is delivered whole and then deleted, so there is no
//! read position to keep. In an outage segments fill up, and so make large batches.

mod segment;
mod slot;

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::Error;
pub use segment::salvage;
pub(crate) use segment::{Contents, Frame, Segment, Tally};

/// The most JSON in one batch, and in one request to the ingest route.
pub const MAX_BATCH_BYTES: usize = 32 << 20;
/// A segment takes no more frames once it has this much JSON.
const SEGMENT_BYTES: usize = 8 << 20;
/// What may wait in memory, compressed, while the disk takes nothing.
const MEMORY_BYTES: u64 = 4 << 20;

pub(crate) struct Spool {
    /// Our slot and its lock; `None` if the disk had no room even for that.
    slot: Option<(PathBuf, File)>,
    limit: u64,
    next_number: u64,
    /// Oldest first.
    sealed: VecDeque<Segment>,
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
pub(crate) enum Trouble {
    /// The spool is at its limit, and the frame is lost.
    AtLimit,
    /// The disk failed, and the frame waits in memory.
    InMemory(io::Error),
    /// The disk failed, and the frame is lost.
    Lost(io::Error),
}

impl Spool {
    pub(crate) fn open(folder: &Path, limit: u64) -> Result<Self, Error> {
        let mut spool = Self {
            slot: None,
            limit,
            next_number: 0,
            sealed: VecDeque::new(),
            open: None,
            bytes: 0,
            memory_bytes: 0,
        };
        let claimed = match slot::claim(folder) {
            Err(Error::File { cause, .. }) if is_full(&cause) => return Ok(spool),
            claimed => claimed?,
        };
        spool.next_number = claimed.next_number;
        spool.bytes = claimed.segments.iter().map(|segment| segment.bytes).sum();
        spool.sealed = claimed.segments.into();
        spool.slot = Some((claimed.folder, claimed.lock));
        Ok(spool)
    }

    /// The records that are not out for delivery.
    pub(crate) fn tally(&self, only_in_memory: bool) -> Tally {
        let counted = self
            .segments()
            .filter(|segment| !only_in_memory || segment.is_in_memory());
        counted.map(|segment| segment.tally).sum()
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// When the oldest segment that is not out for delivery was begun.
    pub(crate) fn oldest(&self) -> Option<SystemTime> {
        self.segments().next().map(|segment| segment.begun)
    }

    fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.sealed
            .iter()
            .chain(self.open.as_ref().map(|open| &open.segment))
    }

    /// Once this returns `Ok`, the frame survives a kill or a power cut.
    pub(crate) fn append(&mut self, frame: Frame) -> Result<(), Trouble> {
        let bytes = frame.bytes.len() as u64;
        if self.bytes + bytes > self.limit {
            return Err(Trouble::AtLimit);
        }
        let Err(cause) = self.write(&frame) else {
            self.bytes += bytes;
            return Ok(());
        };
        self.abandon_write();
        if self.memory_bytes + bytes > MEMORY_BYTES {
            return Err(Trouble::Lost(cause));
        }
        self.bytes += bytes;
        self.memory_bytes += bytes;
        self.sealed.push_back(Segment::in_memory(frame));
        Err(Trouble::InMemory(cause))
    }

    fn write(&mut self, frame: &Frame) -> io::Result<()> {
        let open = match &mut self.open {
            Some(open) => open,
            none => {
                let (folder, _) = self.slot.as_ref().ok_or(io::ErrorKind::StorageFull)?;
                self.next_number += 1;
                let (segment, file) =
                    Segment::create(slot::segment_path(folder, self.next_number))?;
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
        let place = self
            .sealed
            .partition_point(|other| other.begun < segment.begun);
        self.sealed.insert(place, segment);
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

/// Reads a decompressor to its end, which must come within [`MAX_BATCH_BYTES`].
pub fn unpack(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader
        .take(MAX_BATCH_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BATCH_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}
