//! Everything that leaves a server.

use slackline_session::{Event, Rejected};
use slackline_throttle::{CommandNumber, Micros, ServerTime};

use crate::arena::Body;
use crate::input::Input;

/// A connection, by the host's own slot number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub u32);

/// A match. A server counts them up and never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MatchId(pub u64);

/// Takes a server's output. These are called on the tick, so none may wait for anything.
#[allow(unused_variables)]
pub trait Host {
    /// Sends a packet of at most 1,200 bytes.
    fn send(&mut self, client: ClientId, bytes: &[u8]);

    /// Takes an event of a player's session.
    fn event(&mut self, client: ClientId, event: Event) {}

    /// A slot has been committed.
    fn committed(&mut self, client: ClientId, commit: &Commit) {}

    /// A player has fired a shot, and it has been judged.
    fn shot(&mut self, client: ClientId, is_hit: bool) {}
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

/// What one call of [`Server::tick`](crate::Server::tick) did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TickReport {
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
    /// The player's session refused it.
    #[error(transparent)]
    Rejected(#[from] Rejected),
}

impl Refused {
    /// A name for logs and metric labels, from a closed set.
    pub fn name(&self) -> &'static str {
        match self {
            Self::NotConnected => "not_connected",
            Self::Rejected(why) => why.name(),
        }
    }
}

/// Why a client could not join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JoinError {
    /// Its slot number is not below the max count of players.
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
