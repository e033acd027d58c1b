//! Commands of opaque bytes in the session's wire format. A packet's first command is preceded by
//! the size of a command, so that two sides that disagree on it cannot misread each other.

use slackline_session::codec::{DecodeError, Reader, Writer};

pub(crate) const MAX_COMMAND_BYTES: u32 = 4096;

/// In a command's flags: it has the same bytes as the one before, which are not sent again.
const REPEATS: u8 = 1;

/// The packet's commands have another size than the server's.
pub(crate) const WRONG_SIZE: DecodeError = DecodeError::OutOfRange("command_bytes");

pub(crate) fn encode(command: &[u8], previous: Option<&[u8]>, out: &mut Writer) {
    if previous.is_none() {
        out.unsigned(command.len() as u64);
    }
    match previous == Some(command) {
        true => out.set_flags(REPEATS),
        false => out.slice(command),
    }
}

/// The next command's `size` bytes, or `None` if they are those of the one before.
pub(crate) fn decode<'a>(
    size: usize,
    is_first: bool,
    input: &mut Reader<'a>,
) -> Result<Option<&'a [u8]>, DecodeError> {
    if is_first && input.unsigned::<usize>("command_bytes")? != size {
        return Err(WRONG_SIZE);
    }
    let is_sent = input.flags() & REPEATS == 0;
    is_sent.then(|| input.slice("command", size)).transpose()
}
