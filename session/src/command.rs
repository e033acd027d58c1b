//! A game's command, and the forms in which it travels and runs.

use slackline_throttle::{Micros, Offset, ServerTime};

/// One quantum of a player's input, in the game's own type.
///
/// The server clones commands on the tick, so keep them small and off the heap.
pub trait Command: Clone {
    /// What to run when the next command is missing: the same keys held, but no second shot or jump.
    fn repeated(&self) -> Self;

    /// Whether the two lead to the same state. A repeat that would not have is a misprediction.
    fn same_effect(&self, other: &Self) -> bool;

    /// Whether it has the effect of no input, so that [`Step::Idle`] in its place is no
    /// misprediction.
    fn is_idle(&self) -> bool {
        false
    }
}

/// A command with no content, for a game that keeps its commands by number, and for replays.
impl Command for () {
    fn repeated(&self) {}

    fn same_effect(&self, (): &()) -> bool {
        true
    }
}

/// A command with the timing that the server needs to measure it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamped<C> {
    /// The game's command.
    pub command: C,
    /// The client's offset when it made the command.
    pub made_with: Offset,
    /// How late an unusually long frame made the command; otherwise zero.
    pub stall: Micros,
}

/// What the server simulates for one slot. A slot is stepped once, in order, and never early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<C> {
    /// The player's own command.
    Received {
        /// The command.
        command: C,
        /// When it first reached the server.
        arrival: ServerTime,
    },
    /// The command is missing, so [`Command::repeated`] of the newest one takes its place.
    Repeated(C),
    /// No input: there has been no command yet, or the newest is too old to repeat.
    Idle,
}

impl<C> Step<C> {
    /// The command to simulate, received or repeated; `None` for no input.
    pub fn command(&self) -> Option<&C> {
        match self {
            Self::Received { command, .. } | Self::Repeated(command) => Some(command),
            Self::Idle => None,
        }
    }
}
