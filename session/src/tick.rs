//! The server's tick schedule.

use slackline_throttle::{ServerTime, Timing};

use crate::{Config, MAX_CATCH_UP};

/// One tick of the server, from a [`TickClock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tick {
    /// Its number. Tick `n` is due at `n` times [`Timing::tick`].
    pub number: i64,
    /// When it was due.
    pub time: ServerTime,
    /// When it really runs.
    pub now: ServerTime,
}

/// Says which ticks are due. One serves all the sessions that share a server clock.
#[derive(Clone, Debug)]
pub struct TickClock {
    timing: Timing,
    pub(crate) next: i64,
}

impl TickClock {
    /// A clock whose first tick is the first one after `now`.
    pub fn new(config: &Config, now: ServerTime) -> Self {
        Self {
            timing: config.timing,
            next: config.timing.tick_at(now).saturating_add(1),
        }
    }

    /// When the next tick is due.
    pub fn next_tick(&self) -> ServerTime {
        self.timing.tick_time(self.next)
    }

    /// The next tick that is due at `now`. Call it until it returns `None`: after a stall it gives
    /// each missed tick in turn, or only the newest if they span more than [`MAX_CATCH_UP`].
    pub fn poll(&mut self, now: ServerTime) -> Option<Tick> {
        self.skip_stale(now);
        let (number, time) = (self.next, self.next_tick());
        (time <= now).then(|| {
            self.next += 1;
            Tick { number, time, now }
        })
    }

    /// Skips to the newest due tick if the next is too stale to run, and says whether it did.
    pub(crate) fn skip_stale(&mut self, now: ServerTime) -> bool {
        let is_stale = now - self.next_tick() > MAX_CATCH_UP;
        if is_stale {
            self.next = self.timing.tick_at(now);
        }
        is_stale
    }
}
