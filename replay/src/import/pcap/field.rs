//! Where a game's protocol keeps a number in its packets.

use std::str::FromStr;

use crate::{ReadError, table::Unit};

/// A number in a UDP payload, written `OFFSET:TYPE`.
///
/// The offset counts bytes from the start of the payload. The type is `u` and a number of bits,
/// or `f32` or `f64`, and past one byte ends in `be` or `le`. Bits that do not fill their bytes
/// are the low ones: `u31le` is a 32-bit word without its top bit.
///
/// ```
/// use slackline_replay::import::{Field, Options};
///
/// let sequence_field: Option<Field> = Some("4:u16be".parse()?);
/// let options = Options { sequence_field, ..Options::default() };
/// # Ok::<(), slackline_replay::ReadError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field {
    offset: u16,
    bits: u32,
    is_float: bool,
    is_big_endian: bool,
}

/// A send time or a tick in a UDP payload, written as a [`Field`] and then its unit.
///
/// ```
/// use slackline_replay::import::TimeField;
///
/// for text in ["8:u32le:ms", "8:f64le:s", "8:u64be:100ns", "2:u16be:60hz"] {
///     text.parse::<TimeField>()?;
/// }
/// # Ok::<(), slackline_replay::ReadError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TimeField {
    field: Field,
    /// How many of its units make a second.
    pub(super) hertz: f64,
}

/// A counter on the sender's clock, as this importer keeps it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Clock {
    pub bits: u32,
    pub hertz: f64,
}

impl Field {
    /// How many of its bits are kept.
    pub(super) fn bits(&self) -> u32 {
        self.bits.min(32)
    }

    /// `None` if the payload ends too soon.
    pub(super) fn read(&self, payload: &[u8]) -> Option<u64> {
        let bytes = payload.get(self.offset.into()..)?;
        let bytes = bytes.get(..self.bits.div_ceil(8) as usize)?;
        Some(unsigned(bytes, self.is_big_endian) & (u64::MAX >> (64 - self.bits)))
    }
}

impl TimeField {
    /// A float or a wider integer is kept as 32 bits of microseconds.
    fn is_converted(&self) -> bool {
        self.field.is_float || self.field.bits > 32
    }

    /// The counter that [`read`](Self::read) gives.
    pub(super) fn clock(&self) -> Clock {
        let hertz = if self.is_converted() { 1e6 } else { self.hertz };
        let bits = self.field.bits();
        Clock { bits, hertz }
    }

    /// `None` if the payload ends too soon.
    pub(super) fn read(&self, payload: &[u8]) -> Option<u32> {
        let raw = self.field.read(payload)?;
        let value = match (self.field.is_float, self.field.bits) {
            (true, 32) => f32::from_bits(raw as u32).into(),
            (true, _) => f64::from_bits(raw),
            (false, 33..) => raw as f64,
            (false, _) => return Some(raw as u32),
        };
        Some((value / self.hertz * 1e6).round() as i128 as u32)
    }
}

/// The number in up to eight bytes.
pub(super) fn unsigned(bytes: &[u8], is_big_endian: bool) -> u64 {
    let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
    match is_big_endian {
        true => bytes.iter().fold(0, append),
        false => bytes.iter().rfold(0, append),
    }
}

fn parse_field(text: &str) -> Option<Field> {
    let (offset, kind) = text.split_once(':')?;
    let (letter, size) = kind.trim().split_at_checked(1)?;
    let (bits, order) = size.split_at(size.find(['b', 'l']).unwrap_or(size.len()));
    let bits = bits.parse().ok()?;
    let is_type = matches!((letter, bits), ("u", 6..=64) | ("f", 32 | 64));
    let has_order = matches!((order, bits), ("be" | "le", _) | ("", ..=8));
    (is_type && has_order).then_some(Field {
        offset: offset.trim().parse().ok()?,
        bits,
        is_float: letter == "f",
        is_big_endian: order == "be",
    })
}

/// How many of a unit such as `ms`, `100ns` or `60hz` make a second.
fn parse_hertz(text: &str) -> Option<f64> {
    let (count, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let hertz = match (count.trim(), unit.trim()) {
        (count, "hz") => count.parse().ok()?,
        ("", unit) => 1e3 / unit.parse::<Unit>().ok()?.to_ms(1.0),
        (count, unit) => 1e3 / unit.parse::<Unit>().ok()?.to_ms(count.parse().ok()?),
    };
    (1.0..=1e10).contains(&hertz).then_some(hertz)
}

impl FromStr for Field {
    type Err = ReadError;

    fn from_str(text: &str) -> Result<Self, ReadError> {
        let field = parse_field(&text.to_lowercase()).filter(|field| !field.is_float);
        let expected = "expected OFFSET:TYPE, such as 0:u8, 4:u16be or 4:u32le";
        field.ok_or_else(|| ReadError::new(expected))
    }
}

impl FromStr for TimeField {
    type Err = ReadError;

    fn from_str(text: &str) -> Result<Self, ReadError> {
        let parse = |(field, unit)| {
            let (field, hertz) = (parse_field(field)?, parse_hertz(unit)?);
            Some(Self { field, hertz })
        };
        let expected = "expected OFFSET:TYPE:UNIT, such as 8:u32le:ms, 8:f64be:s or 2:u16be:60hz";
        let field = text.to_lowercase().rsplit_once(':').and_then(parse);
        field.ok_or_else(|| ReadError::new(expected))
    }
}
