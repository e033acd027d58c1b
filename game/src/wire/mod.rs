//! What the demo adds to the session's wire format: its commands and its snapshots.

mod command;
mod delta;

pub(crate) use command::AimedInput;
pub(crate) use delta::{Own, read_snapshot, write_snapshot};
