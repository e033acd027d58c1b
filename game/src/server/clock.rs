//! The server's ticks, and its own stalls.

use slackline_throttle::{Micros, ServerTime};

/// After a longer stall the missed ticks are skipped: their input is stale, and running them all
/// would only make the next stall.
const MAX_CATCH_UP: Micros = Micros::millis(1000);

/// A stretch in which the server was not running, so that what it stamped is not the link's doing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hitch {
    /// The last tick that ran on time.
    pub from: ServerTime,
    /// When the packets that queued up meanwhile have been read.
    pub until: ServerTime,
    /// When the policies have seen enough to make up for what they missed.
    pub settled: ServerTime,
}

pub(super) struct Clock {
    tick: Micros,
    limit: Micros,
    /// The first tick that has not run.
    pub next: i64,
    pub hitch: Option<Hitch>,
}

impl Clock {
    pub fn new(tick: Micros, limit: Micros, now: ServerTime) -> Self {
        Self {
            tick,
            limit,
            next: now.get().max(0) / tick.get() + 1,
            hitch: None,
        }
    }

    pub fn time(&self, tick: i64) -> ServerTime {
        ServerTime::ZERO + self.tick * tick
    }

    pub fn is_hitch(&self, lateness: Micros) -> bool {
        lateness > self.limit
    }

    /// Looks for a stall that has just ended, and says whether ticks were skipped for it.
    pub fn notice(&mut self, now: ServerTime) -> bool {
        let due = self.time(self.next);
        if !self.is_hitch(now - due) {
            return false;
        }
        // One hitch may run into the next.
        let running = self.hitch.filter(|last| due <= last.until);
        let length = (now - due).min(MAX_CATCH_UP);
        // It ends on a tick, so that the next one has all of its packets to go by.
        let read = now + self.limit.max(length / 4);
        let until = self.time(read.get() / self.tick.get() + 1);
        let mut hitch = Hitch {
            from: due - self.tick,
            until,
            settled: until + length * 2,
        };
        if let Some(last) = self.hitch {
            hitch.until = hitch.until.max(last.until);
            hitch.settled = hitch.settled.max(last.settled);
        }
        hitch.from = running.map_or(hitch.from, |last| last.from);
        self.hitch = Some(hitch);
        let skip = now - due > MAX_CATCH_UP;
        if skip {
            self.next = now.get() / self.tick.get();
        }
        skip
    }
}
