//! Catches a game whose clock counts milliseconds.

use std::time::Instant;

use slackline_session::{ServerTime, UnitCheck};

use crate::error::{CallResult, failure};

/// Holds the game's clock against the system's.
pub(crate) struct ClockCheck {
    /// When the player joined, on each of the two.
    joined: (ServerTime, Instant),
    units: UnitCheck,
}

impl ClockCheck {
    pub fn new(now: ServerTime) -> Self {
        Self {
            joined: (now, Instant::now()),
            units: UnitCheck::default(),
        }
    }

    /// Only a slow clock is doubted, since a test may well run faster than real time.
    pub fn check(&mut self, name: &str, now: ServerTime) -> CallResult {
        let played = (now - self.joined.0).get();
        let elapsed = self.joined.1.elapsed().as_micros() as i64;
        if self.units.differ([played, elapsed]) && played < elapsed {
            return Err(failure!(
                Invalid,
                "{name} advances about 1,000 a second; give microseconds, not milliseconds"
            ));
        }
        Ok(())
    }
}
