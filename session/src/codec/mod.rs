//! The wire format, as docs/protocol.md gives it.
//!
//! Clocks and counters are sent in full, as variable-length integers, so nothing ever wraps. A
//! reader ignores bytes after the last field that it knows, which is where later versions add theirs.

mod bytes;
mod feedback;
mod input;

pub use bytes::{DecodeError, MAX_PACKET, NUMBER_LIMIT, PROTOCOL_VERSION, Reader, Writer};
pub use input::{Encode, NoRoom};
