//! Everything that leaves a server.

use slackline_rows::{Counters, LastDecision, RecordedPacket, RecordedTick, SignalKind};
use slackline_throttle::{CommandNumber, Micros, ServerTime};

use crate::arena::Body;
use crate::input::Input;
use crate::wire::WireError;

/// A connection, by the host's own slot number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub u32);

/// A match. A server counts them up and never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MatchId(pub u64);

/// Takes a server's output. These are called on the tick, so none may wait for anything.
#[allow(unused_variables)]
pub trait Host {
    /// Sends a packet of at most [`MAX_PACKET`](crate::MAX_PACKET) bytes.
    fn send(&mut self, client: ClientId, bytes: &[u8]);

    /// A telemetry window has closed.
    fn window(&mut self, client: ClientId, window: &Window) {}

    /// The player's first command has been simulated, since connecting or since new policies.
    fn exposure(&mut self, client: ClientId, at: ServerTime) {}

    /// The client has been caught at something; once for each kind.
    fn flagged(&mut self, client: ClientId, why: Cheat) {}

    /// A recorded player's next packet, in the order of sending. One that is missing holds up the
    /// rest for a second, and then comes as lost.
    fn recorded_packet(&mut self, client: ClientId, packet: &RecordedPacket) {}

    /// A recorded player's tick.
    fn recorded_tick(&mut self, client: ClientId, tick: &RecordedTick) {}

    /// A slot has been committed.
    fn committed(&mut self, client: ClientId, commit: &Commit) {}
}

/// One player over a few seconds, under one set of policies.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// When it opened.
    pub start: ServerTime,
    /// When it closed.
    pub end: ServerTime,
    /// What happened.
    pub counters: Counters,
    /// What the uplink's delay looked like.
    pub signal_kind: SignalKind,
    /// Whether the client has been caught at anything on this connection.
    pub flagged: bool,
    /// The least round trip on this connection so far, once a snapshot has been acknowledged.
    pub round_trip: Option<Micros>,
    /// The throttle's last decision.
    pub decision: Option<LastDecision>,
}

/// One quantum of a player, simulated for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Commit {
    /// The slot.
    pub number: CommandNumber,
    /// What was simulated.
    pub input: Input,
    /// Where that came from.
    pub source: Source,
    /// The tick's time.
    pub at: ServerTime,
    /// The player as this slot left it.
    pub body: Body,
}

/// Where a committed input came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The player's own command.
    Player {
        /// When it first reached the server.
        arrival: ServerTime,
    },
    /// The last command, repeated without its taps.
    Predicted,
    /// No movement, since the last command is too old to repeat.
    StandingStill,
}

/// What an honest client cannot do. Neither gains anything: a slot runs once, when it is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cheat {
    /// Its clock runs more than 2% fast.
    FastClock,
    /// Its commands do not follow the clock and the offset that it reports.
    FalseOffset,
}

impl Cheat {
    /// A name for logs and metric labels.
    pub fn name(self) -> &'static str {
        match self {
            Self::FastClock => "fast_clock",
            Self::FalseOffset => "false_offset",
        }
    }
}

/// What one call of [`Server::tick`](crate::Server::tick) did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tick {
    /// Ticks simulated: none if it was called early, several after a stall.
    pub steps: u32,
    /// How long after its deadline it was called.
    pub lateness: Micros,
    /// Whether that was late enough to count as a hitch.
    pub hitch: bool,
}

/// Why a packet was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    /// Nobody is connected in that slot.
    #[error("the packet is from a client that is not connected")]
    NotConnected,
    /// It could not be read.
    #[error(transparent)]
    Malformed(#[from] WireError),
    /// The client is past its limit of packets.
    #[error("the client sends more than 2,000 packets a second")]
    TooMany,
    /// It holds a command that is due too far ahead to be kept.
    #[error("the packet holds a command that is due too far ahead")]
    TooEarly,
}

impl Refused {
    /// A name for logs and metric labels, from a closed set.
    pub fn name(&self) -> &'static str {
        match self {
            Self::NotConnected => "not_connected",
            Self::Malformed(WireError::Version(_)) => "version",
            Self::Malformed(_) => "malformed",
            Self::TooMany => "too_many",
            Self::TooEarly => "too_early",
        }
    }
}

/// Why a client could not join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JoinError {
    /// Its slot number is not below the most players.
    #[error("client {client} does not fit a server of {max_players} players; raise that limit")]
    Full {
        /// The slot asked for.
        client: u32,
        /// The limit.
        max_players: usize,
    },
    /// Its slot is in use.
    #[error("client {0} is already connected; disconnect it first")]
    Taken(u32),
}
