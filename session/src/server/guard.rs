//! The rate limit on one client, and the checks on what it says of its clock.

use slackline_throttle::{CommandNumber, Micros, ServerTime, Timing};

use crate::{Cheat, Header};

/// Twice what a client sends at any frame rate.
const PACKETS_PER_SECOND: i64 = 2000;
/// Burst size in packets: enough for all that a link can hold back and release at once.
const BURST: i64 = 8192;
const PACKET_COST: Micros = Micros::new(1_000_000 / PACKETS_PER_SECOND);
/// How fast a client's clock may run. Real ones are within 0.01%.
const MAX_CLOCK_RATE: f64 = 1.02;
/// Allows for coarse clocks.
const CLOCK_SLACK: Micros = Micros::millis(100);
/// How many commands a client may be away from where its offset puts it.
const OFFSET_SLACK: i64 = 2;
/// How many packets beyond that slack get it flagged.
const MAX_STRIKES: u8 = 8;

pub(super) struct Guard {
    /// A token bucket, in time: it refills at one microsecond per microsecond.
    tokens: Micros,
    refilled: ServerTime,
    /// The min over acked snapshots of the client's clock − `MAX_CLOCK_RATE` × the snapshot's time.
    min_clock_skew: Option<Micros>,
    strikes: u8,
    is_fast: bool,
}

impl Guard {
    pub fn new(now: ServerTime) -> Self {
        Self {
            tokens: PACKET_COST * BURST,
            refilled: now,
            min_clock_skew: None,
            strikes: 0,
            is_fast: false,
        }
    }

    /// Charges for `packets`, and says whether the client could pay. Lost packets count too, so that
    /// a leap in the sequence costs the server no more work than the packets would have.
    pub fn admit(&mut self, now: ServerTime, packets: i64) -> bool {
        let tokens = self.tokens + (now - self.refilled).max(Micros::ZERO);
        let left = tokens - PACKET_COST * packets;
        if left >= Micros::ZERO {
            self.tokens = left.min(PACKET_COST * BURST);
            self.refilled = self.refilled.max(now);
        }
        left >= Micros::ZERO
    }

    pub fn is_flagged(&self) -> bool {
        self.is_fast || self.strikes >= MAX_STRIKES
    }

    /// Forgets the client's clock, which may have jumped.
    pub fn resync(&mut self) {
        self.min_clock_skew = None;
    }

    /// Checks a packet whose commands end before `end`, and gives a cheat that it newly proves.
    ///
    /// A packet left after the snapshot that it acks and before it arrived, whatever the link does.
    /// The first fact bounds the client's clock skew from above, and the second from below. An
    /// honest clock's skew only falls, so a lower bound above an earlier upper bound is proof.
    pub fn check(
        &mut self,
        timing: &Timing,
        arrival: ServerTime,
        header: &Header,
        end: CommandNumber,
    ) -> Option<Cheat> {
        let skew = |at: ServerTime| {
            Micros::new(header.sent.get()) - (at - ServerTime::ZERO).scaled(MAX_CLOCK_RATE)
        };
        if let Some(tick) = header.snapshot_ack {
            let upper = skew(timing.tick_time(tick));
            self.min_clock_skew = Some(self.min_clock_skew.map_or(upper, |min| min.min(upper)));
        }
        if !self.is_fast
            && self
                .min_clock_skew
                .is_some_and(|min| skew(arrival) > min + CLOCK_SLACK)
        {
            self.is_fast = true;
            return Some(Cheat::FastClock);
        }
        let expected = timing.command_at(header.sent + header.offset) + 1;
        if self.strikes < MAX_STRIKES && (end - expected).saturating_abs() > OFFSET_SLACK {
            self.strikes += 1;
            return (self.strikes == MAX_STRIKES).then_some(Cheat::FalseOffset);
        }
        None
    }
}
