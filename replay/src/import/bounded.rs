//! Limits on JSON as it streams, since the parser would hold a string or a record of any size.

use std::io::{self, Read};

const MAX_STRING: usize = 16 << 20;
const MAX_DEPTH: usize = 128;

pub(super) struct Bounded<R> {
    source: R,
    /// The most bytes in one outermost value.
    max_value: usize,
    value: usize,
    depth: usize,
    /// The length of the string that is open, if one is.
    string: Option<usize>,
    is_escaped: bool,
}

impl<R> Bounded<R> {
    pub(super) fn new(source: R, max_value: usize) -> Self {
        Self {
            source,
            max_value,
            value: 0,
            depth: 0,
            string: None,
            is_escaped: false,
        }
    }

    fn note(&mut self, byte: u8) {
        match (self.string, byte) {
            (Some(_), b'"') if !self.is_escaped => self.string = None,
            (Some(length), _) => {
                self.string = Some(length + 1);
                self.is_escaped = byte == b'\\' && !self.is_escaped;
            }
            (None, b'"') => self.string = Some(0),
            (None, b'{' | b'[') => self.depth += 1,
            (None, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            (None, _) => {}
        }
        self.value = if self.depth == 0 { 0 } else { self.value + 1 };
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(out)?;
        out[..count].iter().for_each(|byte| self.note(*byte));
        let excess = if self.string > Some(MAX_STRING) {
            format!("a string is longer than {} MiB", MAX_STRING >> 20)
        } else if self.depth > MAX_DEPTH {
            format!("the JSON is nested more than {MAX_DEPTH} deep")
        } else if self.value > self.max_value {
            format!("a record is longer than {} MiB", self.max_value >> 20)
        } else {
            return Ok(count);
        };
        Err(io::Error::other(format!("{excess}, which is the limit")))
    }
}
