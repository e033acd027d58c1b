//! Bytes to lines, in bounded memory: gzip, encodings, line ends and size limits.

use std::{
    cell::Cell,
    io::{self, Read},
    rc::Rc,
};

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::read::MultiGzDecoder;

use crate::ReadError;

/// The most bytes that a file may hold, after decompression.
pub const MAX_BYTES: u64 = 4 << 30;
pub(crate) const MAX_LINE: usize = 1 << 20;
/// Real captures shrink 3 to 30 times, and a bomb up to 1,000 times.
const MAX_EXPANSION: u64 = 100;
/// Smaller files may expand as much as they like.
const EXPANSION_CHECKED_FROM: u64 = 16 << 20;
/// How much is read at a time, and looked at to tell the format.
const CHUNK: usize = 256 << 10;

/// Counts what a decompressor consumes.
struct Counted<R>(R, Rc<Cell<u64>>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(out)?;
        self.1.set(self.1.get() + count as u64);
        Ok(count)
    }
}

/// A file's bytes, decompressed and within the limits.
pub(crate) struct Bytes<'a> {
    source: Box<dyn Read + 'a>,
    compressed: Option<Rc<Cell<u64>>>,
    total: u64,
    limit: u64,
}

impl<'a> Bytes<'a> {
    pub(crate) fn open(mut reader: impl Read + 'a, limit: u64) -> io::Result<Self> {
        let magic = take(&mut reader, 2)?;
        let is_gzip = magic == [0x1f, 0x8b];
        let whole = io::Cursor::new(magic).chain(reader);
        let compressed = is_gzip.then(Rc::default);
        let source: Box<dyn Read> = match &compressed {
            Some(count) => Box::new(MultiGzDecoder::new(Counted(whole, Rc::clone(count)))),
            None => Box::new(whole),
        };
        Ok(Self {
            source,
            compressed,
            total: 0,
            limit,
        })
    }
}

impl Read for Bytes<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self
            .source
            .read(out)
            .map_err(|cause| match self.compressed {
                Some(_) if cause.kind() != io::ErrorKind::Interrupted => {
                    io::Error::other(format!("the gzip data is damaged or cut short ({cause})"))
                }
                _ => cause,
            })?;
        self.total += count as u64;
        if self.total > self.limit {
            return Err(io::Error::other(format!(
                "the file holds more than {} MiB, which is the limit; split it",
                self.limit >> 20
            )));
        }
        let is_bomb = |packed: &Rc<Cell<u64>>| self.total > packed.get() * MAX_EXPANSION;
        if self.total > EXPANSION_CHECKED_FROM && self.compressed.as_ref().is_some_and(is_bomb) {
            return Err(io::Error::other(format!(
                "the gzip data expands more than {MAX_EXPANSION} times, which is the limit; \
                 if it is a real capture, unpack it first"
            )));
        }
        Ok(count)
    }
}

fn take(reader: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count);
    reader.take(count as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file as lines of text, or through [`Read`] as UTF-8.
pub(crate) struct Text<'a> {
    bytes: Bytes<'a>,
    utf16: Option<Decoder>,
    buffer: Vec<u8>,
    position: usize,
    after_return: bool,
    line: u64,
}

impl<'a> Text<'a> {
    pub(crate) fn open(reader: impl Read + 'a, limit: u64) -> Result<Self, ReadError> {
        let mut bytes = Bytes::open(reader, limit)?;
        let head = take(&mut bytes, CHUNK)?;
        if head.starts_with(b"\xff\xfe\0\0") || head.starts_with(b"\0\0\xfe\xff") {
            return Err(ReadError::new("the file is in UTF-32; save it as UTF-8"));
        }
        let (encoding, mark) = Encoding::for_bom(&head).unzip();
        let wide = encoding.or_else(|| unmarked_utf16(&head));
        let wide = wide.filter(|encoding| [UTF_16LE, UTF_16BE].contains(encoding));
        let mut text = Self {
            bytes,
            utf16: wide.map(Encoding::new_decoder_without_bom_handling),
            buffer: Vec::new(),
            position: 0,
            after_return: false,
            line: 0,
        };
        text.load(&head[mark.unwrap_or(0)..]);
        Ok(text)
    }

    fn load(&mut self, chunk: &[u8]) {
        self.position = 0;
        self.buffer.clear();
        match &mut self.utf16 {
            None => self.buffer.extend_from_slice(chunk),
            Some(decoder) => {
                self.buffer.resize(chunk.len() * 2 + 16, 0);
                let (_, _, written, _) = decoder.decode_to_utf8(chunk, &mut self.buffer, false);
                self.buffer.truncate(written);
            }
        }
    }

    /// The unread bytes in memory; empty only at the end of the file.
    fn fill(&mut self) -> io::Result<&[u8]> {
        if self.position == self.buffer.len() {
            let chunk = take(&mut self.bytes, CHUNK)?;
            self.load(&chunk);
        }
        Ok(self.head())
    }

    /// The start of the file, as long as nothing has been read.
    pub(crate) fn head(&self) -> &[u8] {
        &self.buffer[self.position..]
    }

    /// The whole lines of [`head`](Self::head), numbered as [`line`](Self::line) will be.
    pub(crate) fn head_lines(&self, most: usize) -> Vec<String> {
        let head = self.head();
        let mut pieces = head.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
        if head.len() >= CHUNK / 2 - 4 {
            pieces.next_back();
        }
        let mut after_return = false;
        let is_a_line = |piece: &&[u8]| {
            let is_second_half = after_return && *piece == b"\n";
            after_return = piece.ends_with(b"\r");
            !is_second_half
        };
        let decode = |piece: &[u8]| decode(piece.to_vec()).trim_end_matches(['\r', '\n']).into();
        pieces.filter(is_a_line).take(most).map(decode).collect()
    }

    /// Refuses what is plainly not text, naming it where possible.
    pub(crate) fn expect_text(&self) -> Result<(), ReadError> {
        const UNPACK: &str = "unpack it first, or use gzip";
        const KINDS: &[(&[u8], &str, &str)] = &[
            (
                b"PK\x03\x04",
                "a zip archive or a workbook",
                "unpack it, or save the sheet as CSV",
            ),
            (
                b"\xd0\xcf\x11\xe0",
                "an Excel workbook",
                "save the sheet as CSV",
            ),
            (b"BZh9", "packed with bzip2", UNPACK),
            (b"\xfd7zXZ", "packed with xz", UNPACK),
            (b"\x28\xb5\x2f\xfd", "packed with zstd", UNPACK),
            (b"\x1f\x8b", "gzipped twice", "unpack it once"),
            (
                b"PAR1",
                "Parquet",
                "only text is read here, so save it as CSV",
            ),
            (
                b"\xd4\xc3\xb2\xa1",
                "a packet capture",
                "export times and delays as CSV",
            ),
            (
                b"\x0a\x0d\x0d\x0a\x1c",
                "a packet capture",
                "export times and delays as CSV",
            ),
        ];
        let head = self.head();
        if let Some((_, kind, fix)) = KINDS.iter().find(|kind| head.starts_with(kind.0)) {
            return Err(ReadError::new(format!("the file is {kind}; {fix}")));
        }
        if head.trim_ascii().is_empty() && head.len() < CHUNK / 2 - 4 {
            return Err(ReadError::new("the file is empty"));
        }
        let is_binary = |byte: &&u8| matches!(byte, 0..=8 | 14..=26);
        if head.iter().filter(is_binary).count() > head.len() / 20 {
            return Err(ReadError::new(
                "the file is not text, nor in any format that is known",
            ));
        }
        Ok(())
    }

    /// The number of the line read last, from 1.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    /// Replaces `line` with the next one, without its end. False at the end of the file.
    pub(crate) fn read_line(&mut self, line: &mut String) -> Result<bool, ReadError> {
        let mut bytes = std::mem::take(line).into_bytes();
        bytes.clear();
        if std::mem::take(&mut self.after_return) && self.fill()?.first() == Some(&b'\n') {
            self.position += 1;
        }
        if self.fill()?.is_empty() {
            return Ok(false);
        }
        self.line += 1;
        loop {
            let rest = self.fill()?;
            let end = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let taken = end.unwrap_or(rest.len());
            bytes.extend_from_slice(&rest[..taken]);
            self.after_return = rest.get(taken) == Some(&b'\r');
            self.position += taken + usize::from(end.is_some());
            if bytes.len() > MAX_LINE {
                let message = "the line is longer than 1 MiB, which is the limit";
                return Err(ReadError::at(self.line, message));
            }
            if end.is_some() || taken == 0 {
                *line = decode(bytes);
                return Ok(true);
            }
        }
    }
}

impl Read for Text<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill()?.read(out)?;
        self.position += count;
        Ok(count)
    }
}

/// UTF-8, or else the Windows code page, in which every byte means something.
fn decode(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let (text, _) = WINDOWS_1252.decode_without_bom_handling(error.as_bytes());
        text.into_owned()
    })
}

/// Digits and separators in UTF-16 have a zero in every other byte. Other scripts' letters do not.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let zeros = |from| {
        head.iter()
            .skip(from)
            .step_by(2)
            .filter(|byte| **byte == 0)
            .count()
    };
    let (even, odd, least) = (zeros(0), zeros(1), 2 + head.len() / 16);
    match (even > least.max(4 * odd), odd > least.max(4 * even)) {
        (false, true) => Some(UTF_16LE),
        (true, false) => Some(UTF_16BE),
        _ => None,
    }
}
