//! The limit on losses that show only as gaps in a sequence. Without one, a single damaged number
//! would make millions of rows out of a few lines.

use crate::ReadError;

/// How many sent packets each row, line or packet of a file may stand for.
const MAX_SENT_PER_SEEN: usize = 1_000;
/// Any link may stand for this many, so that a short log can hold an outage: 40 minutes at 10 ms.
const ALWAYS_ALLOWED: usize = 250_000;

/// Refuses a link of which `seen` packets are in the file, and whose numbers say that `sent` left.
pub(super) fn check(sent: usize, seen: usize) -> Result<(), ReadError> {
    if sent <= seen.saturating_mul(MAX_SENT_PER_SEEN).max(ALWAYS_ALLOWED) {
        return Ok(());
    }
    Err(ReadError::new(format!(
        "{seen} packets would stand for {sent} with those that were lost, and the limit is \
         {MAX_SENT_PER_SEEN} times as many. Most likely a sequence number or a time is damaged; \
         remove it, or split the capture at the gap"
    )))
}
