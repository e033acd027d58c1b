//! Variable-length integers over fixed buffers.

use super::{MAX_PACKET, WireError};

/// No number on the wire may reach this size (2,283 years in microseconds), so that sums of a
/// few of them cannot overflow.
pub(crate) const LIMIT: i64 = 1 << 56;

/// One packet being written. It never allocates, and remembers having run out of room.
#[derive(Clone, Debug)]
pub(crate) struct Writer {
    bytes: [u8; MAX_PACKET],
    len: usize,
}

impl Writer {
    pub fn new() -> Self {
        Self {
            bytes: [0; MAX_PACKET],
            len: 0,
        }
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn overflowed(&self) -> bool {
        self.len > MAX_PACKET
    }

    pub fn bytes(&self) -> &[u8] {
        debug_assert!(!self.overflowed());
        &self.bytes[..self.len.min(MAX_PACKET)]
    }

    pub fn byte(&mut self, value: u8) {
        if let Some(place) = self.bytes.get_mut(self.len) {
            *place = value;
        }
        self.len += 1;
    }

    /// LEB128.
    pub fn unsigned(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    /// Zigzag, then LEB128.
    pub fn signed(&mut self, value: i64) {
        self.unsigned(((value << 1) ^ (value >> 63)) as u64);
    }

    pub fn text(&mut self, text: &str) {
        self.unsigned(text.len() as u64);
        text.bytes().for_each(|byte| self.byte(byte));
    }
}

/// The unread part of a packet. Each method takes the field's name, for the error.
#[derive(Clone, Debug)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn byte(&mut self, field: &'static str) -> Result<u8, WireError> {
        let (&byte, rest) = self.0.split_first().ok_or(WireError::Truncated(field))?;
        self.0 = rest;
        Ok(byte)
    }

    fn varint(&mut self, field: &'static str) -> Result<u64, WireError> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte(field)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(WireError::OutOfRange(field))
    }

    pub fn unsigned<T: TryFrom<i64>>(&mut self, field: &'static str) -> Result<T, WireError> {
        narrow(self.varint(field)? as i64, field)
    }

    pub fn signed<T: TryFrom<i64>>(&mut self, field: &'static str) -> Result<T, WireError> {
        let value = self.varint(field)?;
        narrow((value >> 1) as i64 ^ -((value & 1) as i64), field)
    }

    pub fn text(&mut self, field: &'static str) -> Result<&'a str, WireError> {
        let len = self.unsigned(field)?;
        let (text, rest) = self
            .0
            .split_at_checked(len)
            .ok_or(WireError::Truncated(field))?;
        self.0 = rest;
        str::from_utf8(text).map_err(|_| WireError::OutOfRange(field))
    }
}

pub(crate) fn narrow<T: TryFrom<i64>>(value: i64, field: &'static str) -> Result<T, WireError> {
    match T::try_from(value) {
        Ok(narrowed) if value.abs() < LIMIT => Ok(narrowed),
        _ => Err(WireError::OutOfRange(field)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The examples in the Protocol Buffers encoding guide.
    #[test]
    fn integers_are_written_as_protobuf_writes_them() {
        let mut writer = Writer::new();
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
            (LIMIT - 1, true),
            (1 - LIMIT, true),
            (LIMIT, false),
            (i64::MIN, false),
        ] {
            let mut writer = Writer::new();
            writer.signed(value);
            let read = Reader(writer.bytes()).signed::<i64>("value");
            assert_eq!(read.ok(), fits.then_some(value));
        }
    }
}
