//! One file of frames: writing it, and saving what can be saved of a damaged one.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    ops::{Add, Sub},
    path::{Path, PathBuf},
    time::SystemTime,
};

use slackline_rows::frame::{BadHeader, HEADER_BYTES, Header};

use super::unpack;
use crate::{Error, error::At};

/// A number of records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub(crate) windows: u64,
    pub(crate) others: u64,
}

impl Tally {
    pub(crate) fn one(is_window: bool) -> Self {
        Self {
            windows: is_window.into(),
            others: (!is_window).into(),
        }
    }

    pub(crate) fn total(self) -> u64 {
        self.windows + self.others
    }

    fn of(header: &Header) -> Self {
        Self {
            windows: header.windows.into(),
            others: header.others.into(),
        }
    }
}

impl Add for Tally {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            windows: self.windows + other.windows,
            others: self.others + other.others,
        }
    }
}

/// Stops at zero.
impl Sub for Tally {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self {
            windows: self.windows.saturating_sub(other.windows),
            others: self.others.saturating_sub(other.others),
        }
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), Add::add)
    }
}

/// A header and its payload.
pub(crate) struct Frame {
    pub(super) bytes: Vec<u8>,
    pub(super) json_bytes: usize,
    tally: Tally,
}

impl Frame {
    pub(crate) fn new(lines: &[u8], tally: Tally) -> io::Result<Self> {
        let payload = zstd::bulk::compress(lines, 1)?;
        let header = Header::new(&payload, tally.windows as u32, tally.others as u32);
        let bytes = [&header.encode()[..], &payload].concat();
        Ok(Self {
            bytes,
            json_bytes: lines.len(),
            tally,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Segment {
    place: Place,
    pub(super) bytes: u64,
    /// What its headers say that it holds.
    pub(crate) tally: Tally,
    pub(crate) begun: SystemTime,
}

#[derive(Clone)]
enum Place {
    Disk(PathBuf),
    Memory(Vec<u8>),
}

/// The sound frames of a segment.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) lines: Vec<u8>,
    pub(crate) tally: Tally,
}

impl Segment {
    pub(super) fn create(path: PathBuf) -> io::Result<(Self, File)> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(&path)?;
        // Makes the name last. Some file systems refuse, and need no telling.
        let _ = path.parent().map(|folder| File::open(folder)?.sync_all());
        let (tally, begun) = (Tally::default(), SystemTime::now());
        Ok((
            Self {
                place: Place::Disk(path),
                bytes: 0,
                tally,
                begun,
            },
            file,
        ))
    }

    pub(super) fn in_memory(frame: Frame) -> Self {
        let (bytes, tally) = (frame.bytes.len() as u64, frame.tally);
        Self {
            place: Place::Memory(frame.bytes),
            bytes,
            tally,
            begun: SystemTime::now(),
        }
    }

    /// A segment that an earlier process left.
    pub(super) fn find(path: PathBuf) -> Result<Self, Error> {
        let bytes = fs::read(&path).at("read", &path)?;
        let begun = fs::metadata(&path)
            .and_then(|file| file.modified())
            .at("read", &path)?;
        let tally = frames(&bytes).map(|frame| frame.map(|(header, _)| Tally::of(&header)));
        let tally = tally.sum::<Result<_, _>>().map_err(|newer| {
            Error::NewerSpool(format!(
                "{}: {newer}; upgrade Slackline, or move the file away",
                path.display()
            ))
        })?;
        Ok(Self {
            place: Place::Disk(path),
            bytes: bytes.len() as u64,
            tally,
            begun,
        })
    }

    pub(super) fn append(&mut self, file: &mut File, frame: &Frame) -> io::Result<()> {
        file.write_all(&frame.bytes)?;
        file.sync_data()?;
        self.bytes += frame.bytes.len() as u64;
        self.tally = self.tally + frame.tally;
        Ok(())
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.place {
            Place::Disk(path) => Some(path),
            Place::Memory(_) => None,
        }
    }

    pub(super) fn is_in_memory(&self) -> bool {
        self.path().is_none()
    }

    pub(crate) fn read(&self) -> Result<Contents, Error> {
        Ok(match &self.place {
            Place::Memory(bytes) => contents(bytes),
            Place::Disk(path) => match fs::read(path) {
                // Deleted under us, or on a bad sector: waiting would not bring it back.
                Err(error) if is_gone(&error) => Contents::default(),
                bytes => {
                    let bytes = bytes.at("read", path)?;
                    contents(&bytes[..bytes.len().min(self.bytes as usize)])
                }
            },
        })
    }
}

fn is_gone(error: &io::Error) -> bool {
    // EIO, and on Windows ERROR_CRC.
    let bad_sector = error.raw_os_error() == Some(if cfg!(windows) { 23 } else { 5 });
    bad_sector || error.kind() == io::ErrorKind::NotFound
}

/// The JSON lines in the sound frames of a spool file.
pub fn salvage(file: &[u8]) -> Vec<u8> {
    contents(file).lines
}

fn contents(bytes: &[u8]) -> Contents {
    let mut contents = Contents::default();
    for (header, payload) in frames(bytes).flatten() {
        if let Some(Ok(lines)) = payload.map(|payload| unpack(zstd::Decoder::new(payload)?)) {
            contents.lines.extend_from_slice(&lines);
            contents.tally = contents.tally + Tally::of(&header);
        }
    }
    contents
}

/// Each sound header, with its payload if that is sound too. After damage it looks for the next
/// header byte by byte, so one bad frame costs no other.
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
        ["a\n", "b\n", "c\n"]
            .map(|line| Frame::new(line.as_bytes(), Tally::one(true)).unwrap().bytes)
    }

    #[test]
    fn a_flipped_bit_anywhere_costs_its_own_frame_and_no_other() {
        let frames = three_frames();
        for bit in 0..frames[1].len() * 8 {
            let mut frames = frames.clone();
            frames[1][bit / 8] ^= 1 << (bit % 8);
            let read = contents(&frames.concat());
            assert_eq!(
                (&read.lines[..], read.tally.windows),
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
                contents(&file[..cut]).lines,
                b"a\nb\nc\n"[..2 * whole],
                "cut at {cut}"
            );
        }
    }
}
