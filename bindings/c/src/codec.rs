//! Commands of opaque bytes in the session's wire format.

use slackline_session::codec::{DecodeError, Reader, Writer};

/// In a command's flags: it has the same bytes as the one before, which are not sent again.
const REPEATS: u8 = 1;

pub(crate) fn encode(command: &[u8], previous: Option<&[u8]>, out: &mut Writer) {
    match previous == Some(command) {
        true => out.set_flags(REPEATS),
        false => out.slice(command),
    }
}

/// The next command's `size` bytes, or `None` if they are those of the one before.
pub(crate) fn decode<'a>(
    size: usize,
    input: &mut Reader<'a>,
) -> Result<Option<&'a [u8]>, DecodeError> {
    let is_sent = input.flags() & REPEATS == 0;
    is_sent.then(|| input.slice("command", size)).transpose()
}
