//! The wire format, as docs/protocol.md gives it.
//!
//! Clocks and counters go in full, as variable-length integers, so nothing ever wraps. A reader
//! ignores bytes after the last field that it knows, which is where later versions add theirs.

mod bytes;
mod delta;
mod down;
mod up;

pub(crate) use bytes::{Reader, Writer};
pub(crate) use delta::{Own, read_snapshot, write_snapshot};
pub(crate) use down::{Down, Settings, Start, Update};
pub(crate) use up::{Command, Commands, MAX_COMMANDS, Probe, Report, Up};

/// The first byte of every packet.
pub const PROTOCOL_VERSION: u8 = 1;

/// The most bytes in a packet. With the transport's headers it fits the 1,280 that IPv6 guarantees.
pub const MAX_PACKET: usize = 1200;

const PROBE: u8 = 1;
const COMMANDS: u8 = 2;
const SETTINGS: u8 = 3;
const START: u8 = 4;
const UPDATE: u8 = 5;

/// Why a packet could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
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

fn begin(writer: &mut Writer, kind: u8) {
    writer.clear();
    writer.byte(PROTOCOL_VERSION);
    writer.byte(kind);
}

/// A packet's kind, and the rest of it.
fn open(bytes: &[u8]) -> Result<(u8, Reader<'_>), WireError> {
    if bytes.len() > MAX_PACKET {
        return Err(WireError::TooLong(bytes.len()));
    }
    let mut reader = Reader(bytes);
    match reader.byte("version")? {
        PROTOCOL_VERSION => Ok((reader.byte("kind")?, reader)),
        other => Err(WireError::Version(other)),
    }
}
