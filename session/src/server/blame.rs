//! Whose fault it was that a command came late.

use slackline_throttle::{Micros, ServerTime};

use super::hitch::Hitch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Blame {
    Network,
    Client,
    Server,
}

/// What is known of the packet that first brought a command.
#[derive(Clone, Copy)]
pub(super) struct Delivery {
    /// The command clock when the packet left. `None` if the packet before it is missing, since
    /// that one may have carried the command first.
    pub left: Option<ServerTime>,
    pub arrival: ServerTime,
    /// How much longer it took than the min recent delay.
    pub excess_delay: Micros,
    pub hitch: Option<Hitch>,
}

impl Delivery {
    /// For a command that arrived after it was `due`, and that a long frame made `stall` late.
    pub fn blame(&self, due: ServerTime, stall: Micros) -> Blame {
        let hitch = self.hitch.filter(|hitch| self.arrival <= hitch.until);
        if hitch.is_some_and(|hitch| hitch.from < due) {
            return Blame::Server;
        }
        // The command was already late when the hitch began. The time that it may then have waited
        // in the server's socket counts against neither the link nor the client.
        let unread = hitch.map_or(Micros::ZERO, |hitch| {
            (self.arrival - hitch.from).max(Micros::ZERO)
        });
        let (late, excess_delay) = (self.arrival - due - unread, self.excess_delay - unread);
        // Waiting for an ordinary frame can starve a command too, and that is not the link's fault.
        let waited_for_frame = self
            .left
            .is_some_and(|left| left - due >= late.max(excess_delay));
        if stall * 2 > late || waited_for_frame {
            Blame::Client
        } else {
            Blame::Network
        }
    }
}
