//! Whose fault it was that a command came late.

use slackline_throttle::{Micros, Offset, ServerTime};

use super::clock::Hitch;

/// The least recent delay is that of the last one to two spans of this length.
const SPAN: Micros = Micros::millis(5000);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Blame {
    Network,
    Client,
    Server,
}

/// What is known of the packet that first brought a command.
#[derive(Clone, Copy)]
pub(super) struct Trip {
    /// The command clock when it left. `None` if the packet before it is missing, since that one
    /// may have held the command first.
    pub left: Option<ServerTime>,
    pub arrival: ServerTime,
    /// How much longer it took than the least recent delay.
    pub held_up: Micros,
    pub hitch: Option<Hitch>,
}

impl Trip {
    /// For a command that came after it was due, having been made `stall` late by a long frame.
    pub fn blame(&self, due: ServerTime, stall: Micros) -> Blame {
        let hitch = self.hitch.filter(|hitch| self.arrival <= hitch.until);
        if hitch.is_some_and(|hitch| hitch.from < due) {
            return Blame::Server;
        }
        // It was missing before the hitch, which is not to be held against anyone else.
        let unread = hitch.map_or(Micros::ZERO, |hitch| {
            (self.arrival - hitch.from).max(Micros::ZERO)
        });
        let (late, held_up) = (self.arrival - due - unread, self.held_up - unread);
        // An ordinary frame can starve a command too, and a steady link is not at fault for that.
        let waited_for_frame = self
            .left
            .is_some_and(|left| left - due >= late.max(held_up));
        if stall * 2 > late || waited_for_frame {
            Blame::Client
        } else {
            Blame::Network
        }
    }
}

/// A client's least recent delay, which includes the difference between the two clocks.
#[derive(Default)]
pub(super) struct LeastDelay(Option<(ServerTime, [Offset; 2])>);

impl LeastDelay {
    /// Takes a packet's delay, and gives how far it is above the least.
    pub fn excess(&mut self, arrival: ServerTime, delay: Offset) -> Micros {
        let (since, least) = self.0.get_or_insert((arrival, [delay; 2]));
        if arrival - *since >= SPAN {
            (*since, *least) = (arrival, [delay, least[0]]);
        }
        least[0] = least[0].min(delay);
        delay - least[0].min(least[1])
    }
}
