//! Bytes to lines, in bounded memory: gzip, decoding, line ends and size limits.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

use crate::ReadError;

/// The most bytes that a file may hold, after decompression.
pub const MAX_BYTES: u64 = 4 << 30;
pub(crate) const MAX_LINE: usize = 1 << 20;
/// Real captures shrink 3 to 30 times, and a decompression bomb up to 1,000 times.
const MAX_EXPANSION: u64 = 100;
/// Smaller files may expand as much as they like.
const EXPANSION_CHECKED_FROM: u64 = 16 << 20;
/// How much is read at a time, and looked at to tell the format.
const CHUNK: u64 = 256 << 10;

enum Source<R> {
    Plain(R),
    /// The `Take` counts down the compressed bytes.
    Gzip(Box<MultiGzDecoder<io::Take<R>>>),
}

struct Unpacked<R> {
    source: Source<R>,
    total: u64,
    max_bytes: u64,
}

/// A file's bytes, decompressed if they are gzipped.
///
/// # Errors
/// If `reader` fails. Reading the result fails past `max_bytes`, or on a decompression bomb.
pub fn unpack(mut reader: impl Read, max_bytes: u64) -> io::Result<impl Read> {
    let magic = take(&mut reader, 2)?;
    let is_gzip = magic == [0x1f, 0x8b];
    let whole = io::Cursor::new(magic).chain(reader);
    let source = match is_gzip {
        true => Source::Gzip(MultiGzDecoder::new(whole.take(u64::MAX)).into()),
        false => Source::Plain(whole),
    };
    Ok(Unpacked {
        source,
        total: 0,
        max_bytes,
    })
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let damaged = |cause: io::Error| {
            let problem = format!("the gzip data is damaged or cut short ({cause})");
            io::Error::new(cause.kind(), problem)
        };
        let (count, packed) = match &mut self.source {
            Source::Plain(reader) => (reader.read(out)?, u64::MAX),
            Source::Gzip(gzip) => {
                let count = gzip.read(out).map_err(damaged)?;
                (count, u64::MAX - gzip.get_ref().limit())
            }
        };
        self.total += count as u64;
        let problem = if self.total > self.max_bytes {
            let limit = self.max_bytes >> 20;
            format!("the file holds more than {limit} MiB, which is the limit; split it")
        } else if self.total > EXPANSION_CHECKED_FROM && self.total / MAX_EXPANSION > packed {
            format!(
                "the gzip data expands more than {MAX_EXPANSION} times, which is the limit; \
                 if it is a real capture, unpack it first"
            )
        } else {
            return Ok(count);
        };
        Err(io::Error::other(problem))
    }
}

fn take(reader: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count as usize);
    reader.take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file as UTF-8 in which every line ends with `\n`: by lines, or through [`Read`].
///
/// It is decoded as UTF-8, or as UTF-16 after a byte order mark. In a Windows code page, digits
/// and separators are ASCII and come through, and other characters become U+FFFD.
pub(crate) struct Text<'a> {
    bytes: Box<dyn Read + 'a>,
    decoder: encoding_rs::Decoder,
    buffer: String,
    position: usize,
    is_last_chunk: bool,
    /// Whether the previous chunk ended in `\r`, which may be the first half of `\r\n`.
    after_return: bool,
    /// The number of the line read last, from 1.
    pub(crate) line: u64,
}

impl<'a> Text<'a> {
    /// Refuses what is empty or plainly not text.
    pub(crate) fn open(reader: impl Read + 'a, max_bytes: u64) -> Result<Self, ReadError> {
        let mut bytes = Box::new(unpack(reader, max_bytes)?);
        let start = take(&mut bytes, CHUNK)?;
        let mut text = Self {
            bytes,
            decoder: encoding_rs::UTF_8.new_decoder(),
            buffer: String::new(),
            position: 0,
            is_last_chunk: false,
            after_return: false,
            line: 0,
        };
        text.decode(&start);
        let is_binary = |byte: &u8| matches!(byte, 0..=8 | 14..=26);
        let problem = if let Some(format) = binary_format(&start) {
            format
        } else if text.is_last_chunk && text.buffer.trim().is_empty() {
            "empty"
        } else if text.buffer.bytes().filter(is_binary).count() > text.buffer.len() / 20 {
            "not text, nor in any format that is known; if it is text, save it as UTF-8"
        } else {
            return Ok(text);
        };
        Err(ReadError::new(format!("the file is {problem}")))
    }

    fn decode(&mut self, chunk: &[u8]) {
        self.is_last_chunk = (chunk.len() as u64) < CHUNK;
        // A byte decodes to at most three, so all of the chunk fits.
        let mut text = String::with_capacity(3 * chunk.len() + 16);
        let _ = (self.decoder).decode_to_string(chunk, &mut text, self.is_last_chunk);
        self.position = usize::from(self.after_return && text.starts_with('\n'));
        self.after_return = text.ends_with('\r');
        self.buffer = text.replace("\r\n", "\n").replace('\r', "\n");
    }

    /// Afterwards, the buffer is used up only at the end of the file.
    fn fill(&mut self) -> io::Result<()> {
        if self.position == self.buffer.len() && !self.is_last_chunk {
            let chunk = take(&mut self.bytes, CHUNK)?;
            self.decode(&chunk);
        }
        Ok(())
    }

    /// The unread text in memory, which at first is the start of the file.
    pub(crate) fn head(&self) -> &str {
        &self.buffer[self.position..]
    }

    /// The first whole lines of [`head`](Self::head).
    pub(crate) fn head_lines(&self, max: usize) -> Vec<&str> {
        let mut lines = self.head().lines();
        if !self.is_last_chunk {
            lines.next_back();
        }
        lines.take(max).collect()
    }

    /// Replaces `line` with the next one, without its end. False at the end of the file.
    pub(crate) fn read_line(&mut self, line: &mut String) -> Result<bool, ReadError> {
        line.clear();
        while !line.ends_with('\n') {
            self.fill()?;
            let Some(piece) = self.head().split_inclusive('\n').next() else {
                break;
            };
            line.push_str(piece);
            self.position += piece.len();
            if line.len() > MAX_LINE {
                let problem = "the line is longer than 1 MiB, which is the limit";
                return Err(ReadError::at(self.line + 1, problem));
            }
        }
        let is_found = !line.is_empty();
        self.line += u64::from(is_found);
        line.truncate(line.trim_end_matches('\n').len());
        Ok(is_found)
    }
}

impl Read for Text<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.fill()?;
        let count = (&self.buffer.as_bytes()[self.position..]).read(out)?;
        self.position += count;
        Ok(count)
    }
}

/// What a file that starts with a well-known signature is, and what to do with it.
fn binary_format(start: &[u8]) -> Option<&'static str> {
    Some(match start.get(..4)? {
        b"PK\x03\x04" => "a zip archive or a workbook; unpack it, or save the sheet as CSV",
        b"\xd0\xcf\x11\xe0" => "an Excel workbook; save the sheet as CSV",
        [b'B', b'Z', b'h', b'1'..=b'9'] => "packed with bzip2; unpack it first, or use gzip",
        b"\xfd7zX" => "packed with xz; unpack it first, or use gzip",
        b"\x28\xb5\x2f\xfd" => "packed with zstd; unpack it first, or use gzip",
        b"\x04\x22\x4d\x18" => "packed with lz4; unpack it first, or use gzip",
        [0x1f, 0x8b, ..] => "gzipped twice; unpack it once",
        b"PAR1" => "Parquet; only text is read here, so save it as CSV",
        magic if magic == b"\xd4\xc3\xb2\xa1" || start.starts_with(b"\x0a\x0d\x0d\x0a\x1c") => {
            "a packet capture, which holds no frame times"
        }
        _ => return None,
    })
}
