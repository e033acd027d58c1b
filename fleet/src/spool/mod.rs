//! The spool: records on disk until the destination has confirmed them.
//!
//! Each process locks one numbered slot of the spool's folder, and takes over what others left
//! in slots that nobody holds. A slot has segments, which are files of checksummed
//! [frames](slackline_rows::frame). A segment is delivered whole and then deleted, so there is no
//! read position to keep. In an outage segments fill up, and so make large batches.

mod count;
mod owner;
mod segment;
mod slot;

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, ErrorKind},
    path::Path,
};

use crate::Error;
pub(crate) use count::RecordCount;
pub(crate) use owner::Owner;
pub(crate) use segment::{Frame, Segment};
pub use segment::{MAX_BATCH_BYTES, salvage, unpack};

/// A segment takes no more frames once it has this much JSON.
const SEGMENT_BYTES: usize = 8 << 20;
/// What may wait in memory, compressed, while the disk takes nothing.
const MEMORY_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(crate) struct Spool {
    /// Our slot and its lock; `None` if the disk had no room even for that.
    slot: Option<slot::Slot>,
    limit: u64,
    /// Oldest first.
    sealed: VecDeque<Segment>,
    /// The segment that frames are being appended to, its file, and how much JSON it has.
    open: Option<(Segment, File, usize)>,
    /// Of all segments, those being delivered included.
    bytes: u64,
    memory_bytes: u64,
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
    /// Opens the spool for the destination at `addresses`. `database` asks that for its id.
    pub(crate) async fn open(
        folder: &Path,
        limit: u64,
        addresses: Vec<String>,
        database: impl Future<Output = Result<Option<String>, Error>>,
    ) -> Result<(Self, Owner), Error> {
        // Processes start one at a time, so that two with different destinations see each other.
        let claimed =
            slot::lock_folder(folder, true).and_then(|lock| Ok((lock, slot::claim(folder)?)));
        let no_room = [ErrorKind::StorageFull, ErrorKind::QuotaExceeded];
        let (_lock, slot, segments, usage) = match claimed {
            Ok((lock, (slot, segments, usage))) => (lock, Some(slot), segments, usage),
            Err(Error::File { cause, .. }) if no_room.contains(&cause.kind()) => {
                // The slots could not be looked at, so they are taken to be in use.
                let usage = slot::Usage {
                    has_rows: false,
                    is_shared: true,
                };
                (None, None, Vec::new(), usage)
            }
            Err(error) => return Err(error),
        };
        let owner = Owner::claim(folder, usage, addresses, database).await?;
        let spool = Self {
            slot,
            limit,
            bytes: segments.iter().map(|segment| segment.bytes).sum(),
            sealed: segments.into(),
            ..Self::default()
        };
        Ok((spool, owner))
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The segments that are not out for delivery, oldest first.
    pub(crate) fn segments(&self) -> impl Iterator<Item = &Segment> {
        let open = self.open.iter().map(|(segment, ..)| segment);
        self.sealed.iter().chain(open)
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
        let (segment, file, json_bytes) = match &mut self.open {
            Some(open) => open,
            none => {
                let slot = self.slot.as_mut().ok_or(ErrorKind::StorageFull)?;
                let (segment, file) = Segment::create(slot.next_path())?;
                none.insert((segment, file, 0))
            }
        };
        segment.append(file, frame)?;
        *json_bytes += frame.json_bytes;
        if *json_bytes >= SEGMENT_BYTES {
            self.sealed.extend(self.open.take().map(|open| open.0));
        }
        Ok(())
    }

    /// Cuts off the part of a frame that was written, and closes the segment.
    fn abandon_write(&mut self) {
        let Some((segment, file, _)) = self.open.take() else {
            return;
        };
        let _ = file.set_len(segment.bytes);
        if segment.bytes == 0 {
            self.remove(segment);
        } else {
            self.sealed.push_back(segment);
        }
    }

    /// Hands out the oldest segment, to come back through `remove` or `put_back`. Those that were
    /// rejected take turns behind all others, which they would otherwise hold up for good.
    pub(crate) fn take(&mut self) -> Option<Segment> {
        let rejections = self.sealed.iter().map(|segment| segment.rejections);
        let index = rejections.clone().position(|count| count == 0);
        if index.is_none()
            && let Some((segment, ..)) = self.open.take()
        {
            return Some(segment);
        }
        let least_rejected = || Some(rejections.zip(0..).min()?.1);
        let index = index.or_else(least_rejected)?;
        self.sealed.remove(index)
    }

    pub(crate) fn put_back(&mut self, segment: Segment) {
        let is_older = |other: &Segment| other.created < segment.created;
        let index = self.sealed.partition_point(is_older);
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
        self.slot = None;
    }
}
