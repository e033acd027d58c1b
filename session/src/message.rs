//! What the two halves send each other. Any of it may be lost, repeated or reordered.

use std::sync::Arc;

use slackline_throttle::{ClientTime, CommandNumber, Offset, Pacing, Timing};

use crate::Stamped;

/// The most commands that a live client resends. At 16 ms each that is 4 s, long after the oldest
/// could still have run.
pub const MAX_COMMANDS: usize = 255;

/// From the client to the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputPacket<'a, C> {
    /// Sent until the client's command clock is set.
    Probe(Probe),
    /// Every command that the server has not acked, oldest first. There may be none.
    Commands(Header, &'a [Stamped<C>]),
}

/// Asks where to set the command clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    /// 1 on a new connection, and one more each time the client syncs its clock again.
    pub epoch: u32,
    /// The revision of the client's newest [`Settings`]; 0 for none.
    pub revision: u32,
    /// When it left.
    pub sent: ClientTime,
}

/// The timing of a packet of commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// As in [`Probe`].
    pub epoch: u32,
    /// As in [`Probe`].
    pub revision: u32,
    /// Counts packets of commands from 0, across epochs.
    pub sequence: u64,
    /// When it left.
    pub sent: ClientTime,
    /// The client's offset when it left.
    pub offset: Offset,
    /// The tick of the newest snapshot that the client has.
    pub snapshot_ack: Option<i64>,
    /// How the client's world clock has fared.
    pub world: WorldTotals,
    /// The number of the first command in the packet or, with none, of the next to be made.
    pub first: CommandNumber,
}

/// The world clock's running totals since the client took its newest [`Settings`]. Because they
/// are totals, a lost packet loses nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorldTotals {
    /// Frames drawn from snapshots.
    pub frames: u64,
    /// The total length of those frames.
    pub shown_us: u64,
    /// The part of `shown_us` in which the clock was past the newest snapshot.
    pub extrapolated_us: u64,
    /// The sum, over the other frames, of how far the newest snapshot was ahead of the clock.
    pub buffering_us: u64,
}

/// From the server to the client.
#[derive(Clone, Debug, PartialEq)]
pub enum Feedback {
    /// Sent on every tick until the client echoes their revision.
    Settings(Settings),
    /// The answer to probes.
    Start(Start),
    /// Sent on every tick once commands come.
    Update(Update),
}

/// All that a client needs to know of the server's settings, so that the two cannot disagree.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// From 1, and one more each time the player's policies change.
    pub revision: u32,
    /// The quantum, tick, slew and headroom are sent. Only the slew can change between revisions.
    pub timing: Timing,
    /// When the client is to make its commands.
    pub pacing: Pacing,
    /// Ticks from one snapshot to the next.
    pub snapshot_ticks: u32,
    /// The policy for the world clock, as text.
    pub world_policy: Arc<str>,
    /// Free for the game's own use. The session leaves them zero.
    pub user_data: [u8; 2],
}

/// Where to set the command clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    /// The epoch of the probes that it answers.
    pub epoch: u32,
    /// The offset to start at.
    pub offset: Offset,
}

/// One tick's ack and target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    /// The epoch of the commands that it answers.
    pub epoch: u32,
    /// The tick that sent it.
    pub tick: i64,
    /// The offset to slew toward. It is absolute, so a lost or repeated update does no harm.
    pub target: Offset,
    /// The client need not resend commands before this one.
    pub ack: CommandNumber,
    /// The client's clock is too far ahead to be steered, and must be synced again.
    pub resync: bool,
    /// Whether the game has appended a snapshot to the encoded update. The session leaves it false.
    pub has_snapshot: bool,
}
