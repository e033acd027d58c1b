//! Packets as bytes and variable-length integers.

/// The first byte of every packet.
pub const PROTOCOL_VERSION: u8 = 1;

/// The most bytes in a packet. With a transport's headers it fits the 1,280 that IPv6 guarantees.
pub const MAX_PACKET: usize = 1200;

/// Every number on the wire is below this in magnitude (2,283 years in microseconds), so that the
/// sum of a few cannot overflow.
pub const NUMBER_LIMIT: i64 = 1 << 56;

/// Why a packet could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The peer speaks another version.
    #[error(
        "the packet is of protocol version {0} and this build speaks {PROTOCOL_VERSION}; update the older side"
    )]
    Version(u8),
    /// The second byte names no packet that travels in this direction.
    #[error("no packet of kind {0} travels in this direction")]
    Kind(u8),
    /// The packet has this many bytes.
    #[error("the packet has {0} bytes; the limit is {MAX_PACKET}")]
    TooLong(usize),
    /// The packet ends before this field does.
    #[error("the packet ends inside its field `{0}`")]
    Truncated(&'static str),
    /// This field holds a value that it may not.
    #[error("the packet's field `{0}` is out of range")]
    OutOfRange(&'static str),
}

/// One packet being written. It never allocates; bytes past [`MAX_PACKET`] are counted and dropped.
#[derive(Clone, Debug)]
pub struct Writer {
    bytes: [u8; MAX_PACKET],
    pub(super) len: usize,
    /// Where the flags byte of the command being written is.
    flags_at: usize,
}

impl Default for Writer {
    fn default() -> Self {
        Self {
            bytes: [0; MAX_PACKET],
            len: 0,
            flags_at: MAX_PACKET,
        }
    }
}

impl Writer {
    pub(super) fn begin_packet(&mut self, kind: u8) {
        (self.len, self.flags_at) = (0, MAX_PACKET);
        self.byte(PROTOCOL_VERSION);
        self.byte(kind);
    }

    pub(super) fn begin_command(&mut self, flags: u8) {
        self.flags_at = self.len;
        self.byte(flags);
    }

    /// Sets bits 0 to 5 of the byte that precedes each command, which are free for the game.
    ///
    /// # Panics
    /// If bit 6 or 7 is set.
    pub fn set_flags(&mut self, flags: u8) {
        assert!(
            flags < 1 << 6,
            "bits 6 and 7 of a command's flags are the session's"
        );
        if let Some(byte) = self.bytes.get_mut(self.flags_at) {
            *byte |= flags;
        }
    }

    /// The packet so far.
    ///
    /// # Panics
    /// If more than [`MAX_PACKET`] bytes were written.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Writes one byte.
    #[inline]
    pub fn byte(&mut self, value: u8) {
        if let Some(byte) = self.bytes.get_mut(self.len) {
            *byte = value;
        }
        self.len += 1;
    }

    /// Writes bytes as they are, with no length.
    pub fn slice(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.byte(byte));
    }

    /// Writes a number in LEB128.
    #[inline]
    pub fn unsigned(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    /// Writes a number in zigzag order, then LEB128.
    #[inline]
    pub fn signed(&mut self, value: i64) {
        self.unsigned(((value << 1) ^ (value >> 63)) as u64);
    }
}

/// The unread part of a packet. Each method reads what [`Writer`]'s of the same name wrote.
///
/// # Errors
/// Each method takes its field's name, which it gives in a [`DecodeError`] if the packet ends
/// early or the number does not fit.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    pub(super) flags: u8,
}

impl<'a> Reader<'a> {
    fn new(rest: &'a [u8]) -> Self {
        Self { rest, flags: 0 }
    }

    /// Checks a packet's size and version, and gives its kind.
    pub(super) fn open(bytes: &'a [u8]) -> Result<(u8, Self), DecodeError> {
        if bytes.len() > MAX_PACKET {
            return Err(DecodeError::TooLong(bytes.len()));
        }
        let mut reader = Self::new(bytes);
        match reader.byte("version")? {
            PROTOCOL_VERSION => Ok((reader.byte("kind")?, reader)),
            other => Err(DecodeError::Version(other)),
        }
    }

    /// What [`Writer::set_flags`] set for the command being read.
    pub fn flags(&self) -> u8 {
        self.flags & 0x3f
    }

    /// Reads one byte.
    #[inline]
    pub fn byte(&mut self, field: &'static str) -> Result<u8, DecodeError> {
        Ok(self.slice(field, 1)?[0])
    }

    /// Reads `len` bytes.
    #[inline]
    pub fn slice(&mut self, field: &'static str, len: usize) -> Result<&'a [u8], DecodeError> {
        self.rest
            .split_off(..len)
            .ok_or(DecodeError::Truncated(field))
    }

    /// Reads an unsigned number, which must fit `T`.
    pub fn unsigned<T: TryFrom<i64>>(&mut self, field: &'static str) -> Result<T, DecodeError> {
        narrow(self.varint(field)? as i64, field)
    }

    /// Reads a signed number, which must fit `T`.
    pub fn signed<T: TryFrom<i64>>(&mut self, field: &'static str) -> Result<T, DecodeError> {
        let value = self.varint(field)?;
        narrow((value >> 1) as i64 ^ -((value & 1) as i64), field)
    }

    /// Reads a signed number and adds it to `base`. The sum must fit `T`.
    pub fn delta<T: TryFrom<i64>>(
        &mut self,
        field: &'static str,
        base: i64,
    ) -> Result<T, DecodeError> {
        narrow(base.saturating_add(self.signed(field)?), field)
    }

    #[inline]
    fn varint(&mut self, field: &'static str) -> Result<u64, DecodeError> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte(field)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(DecodeError::OutOfRange(field))
    }
}

fn narrow<T: TryFrom<i64>>(value: i64, field: &'static str) -> Result<T, DecodeError> {
    match T::try_from(value) {
        Ok(narrowed) if value.saturating_abs() < NUMBER_LIMIT => Ok(narrowed),
        _ => Err(DecodeError::OutOfRange(field)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The examples in the Protocol Buffers encoding guide.
    #[test]
    fn integers_are_written_as_protobuf_writes_them() {
        let mut writer = Writer::default();
        writer.unsigned(1);
        writer.unsigned(150);
        [0, -1, 1, -2, 0x7fff_ffff]
            .into_iter()
            .for_each(|value| writer.signed(value));
        assert_eq!(
            writer.bytes(),
            [1, 0x96, 1, 0, 1, 2, 3, 0xfe, 0xff, 0xff, 0xff, 0x0f]
        );
    }

    #[test]
    fn numbers_past_the_limit_are_refused() {
        for (value, fits) in [
            (NUMBER_LIMIT - 1, true),
            (1 - NUMBER_LIMIT, true),
            (NUMBER_LIMIT, false),
            (i64::MIN, false),
        ] {
            let mut writer = Writer::default();
            writer.signed(value);
            let read = Reader::new(writer.bytes()).signed::<i64>("value");
            assert_eq!(read.ok(), fits.then_some(value));
        }
    }
}
