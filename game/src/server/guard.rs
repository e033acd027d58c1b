//! The limits on one client, and the checks on what it says of its clock.

use slackline_throttle::{CommandNumber, Micros, ServerTime, Timing};

use super::Cheat;
use crate::wire::Commands;

/// Twice what a client sends at any frame rate.
const PACKETS_A_SECOND: i64 = 2000;
/// Enough for all that a link can hold back and let go at once.
const BURST: i64 = 8192;
const PACKET_COST: Micros = Micros::new(1_000_000 / PACKETS_A_SECOND);
/// How fast a clock may run. Real ones are within 0.01%.
const FASTEST: f64 = 1.02;
/// For coarse clocks.
const CLOCK_SLACK: Micros = Micros::millis(100);
/// How many commands a client may be from where its offset puts it, and in how many packets.
const OFFSET_SLACK: i64 = 2;
const STRIKES: u8 = 8;

pub(super) struct Guard {
    allowance: Micros,
    refilled: ServerTime,
    /// The least that `sent − FASTEST × the time of sending` can have been.
    anchor: Option<Micros>,
    strikes: u8,
    fast: bool,
}

impl Guard {
    pub fn new(now: ServerTime) -> Self {
        Self {
            allowance: PACKET_COST * BURST,
            refilled: now,
            anchor: None,
            strikes: 0,
            fast: false,
        }
    }

    /// Charges for `packets`, lost ones included, so that a leap in the sequence costs the server no
    /// more work than the packets would have.
    pub fn admit(&mut self, now: ServerTime, packets: i64) -> bool {
        let allowance = self.allowance + (now - self.refilled).max(Micros::ZERO);
        let left = allowance - PACKET_COST * packets;
        if left >= Micros::ZERO {
            self.allowance = left.min(PACKET_COST * BURST);
            self.refilled = self.refilled.max(now);
        }
        left >= Micros::ZERO
    }

    pub fn is_flagged(&self) -> bool {
        self.fast || self.strikes >= STRIKES
    }

    /// The client's clock may have jumped.
    pub fn resync(&mut self) {
        self.anchor = None;
    }

    /// Checks a packet whose commands end before `end`, and gives what it newly proves.
    pub fn check(
        &mut self,
        timing: &Timing,
        arrival: ServerTime,
        head: &Commands,
        end: CommandNumber,
    ) -> Option<Cheat> {
        // A packet left after the snapshot that it acknowledges and before it arrived. No delay on
        // the link can break that, so a bad link is never taken for a fast clock.
        let lead = |time: Micros| Micros::new(head.sent.get()) - time.scaled(FASTEST);
        if let Some(tick) = head.snapshot {
            let lead = lead(timing.tick * tick);
            self.anchor = Some(self.anchor.map_or(lead, |anchor| anchor.min(lead)));
        }
        let least_lead = lead(arrival - ServerTime::ZERO);
        if !self.fast
            && self
                .anchor
                .is_some_and(|anchor| least_lead > anchor + CLOCK_SLACK)
        {
            self.fast = true;
            return Some(Cheat::FastClock);
        }
        let expected = timing.command_at(head.sent + head.offset) + 1;
        if self.strikes < STRIKES && (end - expected).saturating_abs() > OFFSET_SLACK {
            self.strikes += 1;
            return (self.strikes == STRIKES).then_some(Cheat::FalseOffset);
        }
        None
    }
}
