//! A JavaScript game's command: bytes that are held, and bytes that act once.

use slackline_session::{
    Command,
    codec::{DecodeError, Encode, Reader, Writer},
};

/// The most bytes in each of a command's two parts.
pub const MAX_PART: usize = 32;

/// In a command's flags: its held part is that of the command before, and is not sent again.
const SAME_HELD: u8 = 1;
/// In a command's flags: it has a part that acts once.
const HAS_ONCE: u8 = 2;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Part {
    length: u8,
    /// Zero past the length.
    bytes: [u8; MAX_PART],
}

impl Part {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut part = Self::default();
        part.bytes.get_mut(..bytes.len())?.copy_from_slice(bytes);
        part.length = bytes.len() as u8;
        Some(part)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    fn write(&self, out: &mut Writer) {
        out.byte(self.length);
        out.slice(self.bytes());
    }

    fn read(field: &'static str, input: &mut Reader) -> Result<Self, DecodeError> {
        let length = input.byte(field)?;
        Self::new(input.slice(field, length.into())?).ok_or(DecodeError::OutOfRange(field))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Input {
    pub held: Part,
    pub once: Part,
}

/// Zeros mean the same as no bytes, so that a game may send both parts in every command.
impl Command for Input {
    fn repeated(&self) -> Self {
        let once = Part::default();
        Self { once, ..*self }
    }

    fn same_effect(&self, other: &Self) -> bool {
        (self.held.bytes, self.once.bytes) == (other.held.bytes, other.once.bytes)
    }

    fn is_idle(&self) -> bool {
        self.same_effect(&Self::default())
    }
}

impl Encode for Input {
    fn encode(&self, previous: Option<&Self>, out: &mut Writer) {
        match previous.is_some_and(|it| it.held == self.held) {
            true => out.set_flags(SAME_HELD),
            false => self.held.write(out),
        }
        if self.once.length > 0 {
            out.set_flags(HAS_ONCE);
            self.once.write(out);
        }
    }

    fn decode(previous: Option<&Self>, input: &mut Reader) -> Result<Self, DecodeError> {
        let held = match input.flags() & SAME_HELD {
            0 => Part::read("held", input)?,
            _ => previous.ok_or(DecodeError::OutOfRange("held"))?.held,
        };
        let once = match input.flags() & HAS_ONCE {
            0 => Part::default(),
            _ => Part::read("once", input)?,
        };
        Ok(Self { held, once })
    }
}
