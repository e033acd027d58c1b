//! One file of frames: writing it, and saving what can be saved of a damaged one.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use slackline_rows::frame::{BadHeader, HEADER_BYTES, Header};

use super::count::RecordCount;
use crate::{Error, PathContext};

/// The most JSON in one batch, and in one request to the ingest route.
pub const MAX_BATCH_BYTES: usize = 32 << 20;

/// A header and its payload.
pub(crate) struct Frame {
    pub(super) bytes: Vec<u8>,
    pub(super) json_bytes: usize,
    records: RecordCount,
}

impl Frame {
    pub(crate) fn new(lines: &[u8], records: RecordCount) -> io::Result<Self> {
        let payload = zstd::bulk::compress(lines, 1)?;
        let header = Header::new(&payload, records.intervals as u32, records.others as u32);
        let bytes = [&header.encode()[..], &payload].concat();
        Ok(Self {
            bytes,
            json_bytes: lines.len(),
            records,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Segment {
    location: Location,
    pub(super) bytes: u64,
    /// What its headers say that it holds.
    pub(crate) records: RecordCount,
    pub(crate) created: SystemTime,
    /// How often a proxy has turned it away for what it holds.
    pub(crate) rejections: u32,
}

#[derive(Clone)]
enum Location {
    Disk(PathBuf),
    Memory(Vec<u8>),
}

/// The JSON lines in the undamaged frames of a segment, and how many records they are.
type Contents = (Vec<u8>, RecordCount);

impl Segment {
    pub(super) fn create(path: PathBuf) -> io::Result<(Self, File)> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(&path)?;
        // Syncing the folder makes the new name durable. Some file systems refuse, and do not need it.
        let _ = path.parent().map(|folder| File::open(folder)?.sync_all());
        let segment = Self::new(Location::Disk(path), 0, RecordCount::default());
        Ok((segment, file))
    }

    pub(super) fn in_memory(frame: Frame) -> Self {
        let bytes = frame.bytes.len();
        Self::new(Location::Memory(frame.bytes), bytes, frame.records)
    }

    fn new(location: Location, bytes: usize, records: RecordCount) -> Self {
        Self {
            location,
            bytes: bytes as u64,
            records,
            created: SystemTime::now(),
            rejections: 0,
        }
    }

    /// A segment that an earlier process left.
    pub(super) fn open(path: PathBuf) -> Result<Self, Error> {
        let bytes = fs::read(&path).at("read", &path)?;
        let modified = fs::metadata(&path).and_then(|file| file.modified());
        let records = frames(&bytes).map(|frame| frame.map(|(header, _)| RecordCount::of(&header)));
        match records.sum() {
            Ok(records) => Ok(Self {
                created: modified.at("read", &path)?,
                ..Self::new(Location::Disk(path), bytes.len(), records)
            }),
            Err(cause) => Err(Error::NewerSpool { path, cause }),
        }
    }

    pub(super) fn append(&mut self, file: &mut File, frame: &Frame) -> io::Result<()> {
        file.write_all(&frame.bytes)?;
        file.sync_data()?;
        self.bytes += frame.bytes.len() as u64;
        self.records = self.records + frame.records;
        Ok(())
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.location {
            Location::Disk(path) => Some(path),
            Location::Memory(_) => None,
        }
    }

    pub(crate) fn read(&self) -> Result<Contents, Error> {
        Ok(match &self.location {
            Location::Memory(bytes) => contents(bytes),
            Location::Disk(path) => match fs::read(path) {
                // Deleted under us, or on a bad sector: waiting would not bring it back.
                Err(error) if is_gone(&error) => Contents::default(),
                Err(error) => Err(error).at("read", path)?,
                Ok(bytes) => contents(&bytes[..bytes.len().min(self.bytes as usize)]),
            },
        })
    }
}

fn is_gone(error: &io::Error) -> bool {
    // EIO, and on Windows ERROR_CRC.
    let bad_sector = error.raw_os_error() == Some(if cfg!(windows) { 23 } else { 5 });
    bad_sector || error.kind() == io::ErrorKind::NotFound
}

/// Reads a decompressor to its end, which must come within [`MAX_BATCH_BYTES`].
///
/// # Errors
///
/// [`io::ErrorKind::FileTooLarge`] past that limit, or the decompressor's own.
pub fn unpack(reader: impl Read) -> io::Result<Vec<u8>> {
    let (mut reader, mut bytes) = (reader.take(MAX_BATCH_BYTES as u64 + 1), Vec::new());
    if reader.read_to_end(&mut bytes)? > MAX_BATCH_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}

/// The JSON lines in the undamaged frames of a spool file.
pub fn salvage(file: &[u8]) -> Vec<u8> {
    contents(file).0
}

fn contents(bytes: &[u8]) -> Contents {
    let (mut all, mut records) = Contents::default();
    for (header, payload) in frames(bytes).flatten() {
        if let Some(Ok(lines)) = payload.map(|payload| unpack(zstd::Decoder::new(payload)?)) {
            all.extend_from_slice(&lines);
            records = records + RecordCount::of(&header);
        }
    }
    (all, records)
}

/// Each intact header, with its payload if that is intact too. After damage it looks for the next
/// header byte by byte, so one bad frame loses no other.
fn frames(mut rest: &[u8]) -> impl Iterator<Item = Result<(Header, Option<&[u8]>), BadHeader>> {
    std::iter::from_fn(move || {
        loop {
            match Header::decode(rest) {
                Ok(header) => {
                    rest = &rest[HEADER_BYTES..];
                    let payload = rest.get(..header.length as usize);
                    let payload = payload.filter(|payload| header.matches(payload));
                    rest = &rest[payload.map_or(0, <[u8]>::len)..];
                    return Some(Ok((header, payload)));
                }
                Err(BadHeader::Damaged) => rest = rest.get(1..)?,
                Err(newer) => {
                    rest = &[];
                    return Some(Err(newer));
                }
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn three_frames() -> [Vec<u8>; 3] {
        ["a\n", "b\n", "c\n"].map(|line| {
            Frame::new(line.as_bytes(), RecordCount::new(1, 0))
                .unwrap()
                .bytes
        })
    }

    #[test]
    fn a_flipped_bit_anywhere_costs_its_own_frame_and_no_other() {
        let frames = three_frames();
        for bit in 0..frames[1].len() * 8 {
            let mut frames = frames.clone();
            frames[1][bit / 8] ^= 1 << (bit % 8);
            let read = contents(&frames.concat());
            assert_eq!(
                (&read.0[..], read.1.intervals),
                (&b"a\nc\n"[..], 2),
                "bit {bit}"
            );
        }
    }

    #[test]
    fn a_file_cut_anywhere_gives_the_whole_frames_before_the_cut() {
        let frames = three_frames();
        let file = frames.concat();
        for cut in 0..=file.len() {
            let whole = cut / frames[0].len();
            assert_eq!(
                contents(&file[..cut]).0,
                b"a\nb\nc\n"[..2 * whole],
                "cut at {cut}"
            );
        }
    }
}
