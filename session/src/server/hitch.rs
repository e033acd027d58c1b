//! Stalls of the server itself, which must not be held against a client's link.

use slackline_throttle::ServerTime;

use crate::{Config, MAX_CATCH_UP};

/// A stretch in which the server was not running, so that its arrival stamps are too late.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hitch {
    /// The last tick that ran on time.
    pub from: ServerTime,
    /// When the packets that queued up meanwhile have been read.
    pub until: ServerTime,
    /// When the policy has seen enough to make up for what it missed.
    pub recovered: ServerTime,
}

impl Hitch {
    /// The hitch of a server whose tick at `due` has still not run at `now`, merged with the `last`.
    pub fn new(config: &Config, due: ServerTime, now: ServerTime, last: Option<Self>) -> Self {
        let timing = &config.timing;
        let length = (now - due).min(MAX_CATCH_UP);
        // Reading the backlog is allowed a quarter of the stall. That is rounded up to a tick, so
        // that the first tick after the hitch has all of its packets.
        let backlog_read = now + config.hitch.max(length / 4);
        let until = timing.tick_time(timing.tick_at(backlog_read).saturating_add(1));
        let new = Self {
            from: due - timing.tick,
            until,
            recovered: until + length * 2,
        };
        last.map_or(new, |last| Self {
            from: if due <= last.until {
                last.from
            } else {
                new.from
            },
            until: new.until.max(last.until),
            recovered: new.recovered.max(last.recovered),
        })
    }
}
