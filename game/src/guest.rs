//! Both halves of the throttle for a game that is not ours: what the C library is made of.
//!
//! These are the server's own session and the client itself, with the arena and the wire format
//! left out. The guest carries the fields below in its own packets, and simulates its own commands.

#![doc(hidden)]

use slackline_throttle::{ClientTime, CommandNumber, Micros, Offset};

pub use crate::client::guest::GuestClient;
pub use crate::server::session::guest::{Arm, GuestSession, Slot};

/// The most commands in a packet.
pub const MAX_COMMANDS: usize = crate::wire::MAX_COMMANDS;

/// The timing of a client's packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// Whether it only asks where to set the clock. Only `epoch` and `sent` count then.
    pub probe: bool,
    pub epoch: u32,
    pub sequence: u64,
    pub sent: ClientTime,
    pub offset: Offset,
    pub first: CommandNumber,
}

/// What goes with each command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub made_with: Offset,
    /// How late an unusually long frame made it; otherwise zero.
    pub stall: Micros,
    /// Equal for commands that act alike, and 0 for standing still.
    pub action: u16,
}

/// What a tick tells a client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// Whether it answers probes, so that `target` is where to set the clock.
    pub start: bool,
    pub resync: bool,
    pub deadline_pacing: bool,
    pub epoch: u32,
    pub tick: i64,
    pub target: Offset,
    pub wanted: CommandNumber,
}
