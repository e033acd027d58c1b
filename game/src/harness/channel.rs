//! One direction of a player's connection, with the hooks that tests need.

use slackline_replay::OneWay;
use slackline_throttle::{Micros, ServerTime};

/// Changes or reads a packet as it is sent.
type Tap = Box<dyn FnMut(&mut Vec<u8>) + Send>;

/// Carries packets one way: over a [`OneWay`], or as a closure dictates.
pub struct Channel {
    /// The delays of a packet and of its duplicate; `None` for one that never arrives.
    pub(super) delays: Box<dyn FnMut(ServerTime) -> [Option<Micros>; 2] + Send>,
    pub(super) tap: Tap,
}

impl From<OneWay> for Channel {
    fn from(way: OneWay) -> Self {
        Self::new(move |sent| way.delay(sent - ServerTime::ZERO))
    }
}

impl Channel {
    /// `delay` gives the delay of a packet sent at a time, or `None` if it is lost.
    pub fn new(mut delay: impl FnMut(ServerTime) -> Option<Micros> + Send + 'static) -> Self {
        Self::duplicating(move |sent| [delay(sent), None])
    }

    /// Every packet takes `delay`.
    pub fn steady(delay: Micros) -> Self {
        OneWay::steady(delay).into()
    }

    /// As [`new`](Self::new), for a channel that may deliver a packet twice.
    pub fn duplicating(
        delays: impl FnMut(ServerTime) -> [Option<Micros>; 2] + Send + 'static,
    ) -> Self {
        Self {
            delays: Box::new(delays),
            tap: Box::new(|_| {}),
        }
    }

    /// Shows `tap` each packet as it is sent, to read or to change.
    pub fn tapped(mut self, tap: impl FnMut(&mut Vec<u8>) + Send + 'static) -> Self {
        self.tap = Box::new(tap);
        self
    }
}
