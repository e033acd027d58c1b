//! The client's world clock, and the totals that it reports to the server.

use slackline_throttle::{ClientTime, Micros, PolicySpec, ServerTime, WorldClock};

use crate::config::default_world_policy;
use crate::{Settings, WorldTotals};

pub(super) struct World {
    pub clock: WorldClock,
    pub totals: WorldTotals,
    /// The tick of the newest snapshot.
    pub newest: i64,
    policy: PolicySpec,
    last_frame: Option<ClientTime>,
}

/// A newer server may name a policy that this build lacks, which is no reason not to play.
fn policy(settings: &Settings) -> PolicySpec {
    settings
        .world_policy
        .parse()
        .unwrap_or_else(|_| default_world_policy())
}

impl World {
    pub fn new(settings: &Settings) -> Self {
        let policy = policy(settings);
        let interval = settings.timing.tick * settings.snapshot_ticks.into();
        Self {
            clock: WorldClock::new(settings.timing, &policy, interval),
            totals: WorldTotals::default(),
            newest: 0,
            policy,
            last_frame: None,
        }
    }

    /// The totals start again, so that none covers two policies.
    pub fn apply(&mut self, settings: &Settings) {
        let policy = policy(settings);
        if policy != self.policy {
            self.clock.set_policy(&policy);
            self.policy = policy;
        }
        self.clock.set_slew(settings.timing.slew);
        self.totals = WorldTotals::default();
    }

    pub fn resync(&mut self) {
        self.clock.resync();
        self.last_frame = None;
    }

    /// Advances the clock to the frame at `now`, and counts that frame.
    pub fn frame(&mut self, now: ClientTime) -> Option<ServerTime> {
        let time = self.clock.advance(now);
        let previous = std::mem::replace(&mut self.last_frame, time.and(Some(now)));
        if let (Some(previous), Some(buffered)) = (previous, self.clock.buffered()) {
            let length = (now - previous).max(Micros::ZERO).get() as u64;
            let totals = &mut self.totals;
            totals.frames += 1;
            totals.shown_us += length;
            match u64::try_from(buffered.get()) {
                Ok(buffered) => totals.buffering_us = totals.buffering_us.saturating_add(buffered),
                Err(_) => totals.extrapolated_us += length,
            }
        }
        time
    }
}
