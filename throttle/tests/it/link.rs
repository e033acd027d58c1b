//! A client at 60 frames a second and its throttle, with a delay between them.

use std::collections::VecDeque;

use slackline_throttle::*;

pub const THROTTLING: &[&str] = &[
    "fixed",
    "fixed:goal=no-surplus",
    "fixed:goal=no-prediction",
    "crossings",
    "acf",
    "psd",
    "forecast",
    "constant",
    "ewma",
    "quantile",
    "neteq",
    "speex",
    "cs2",
    "unity",
    "lightyear",
    "ddnet",
];

pub struct Link {
    pub clock: CommandClock,
    pub throttle: Throttle,
    /// How far the client's wall clock is ahead of the server's.
    skew: Micros,
    frame: i64,
    next_tick: ServerTime,
    flying: VecDeque<(ServerTime, ClientTime, Offset, Made)>,
}

impl Link {
    pub fn new(policy: &str, skew: Micros) -> Self {
        let timing = Timing::default();
        let offset = Offset::from_ms(60.0) - skew;
        Self {
            clock: CommandClock::new(timing, ClientTime::ZERO + skew, offset),
            throttle: Throttle::new(timing, &policy.parse().unwrap()),
            skew,
            frame: 0,
            next_tick: ServerTime::ZERO,
            flying: VecDeque::with_capacity(4096),
        }
    }

    /// Plays a frame whose packet takes `delay_ms`, or waits behind an earlier one. Targets reach
    /// the client at once.
    pub fn frame(&mut self, delay_ms: f64) -> Option<Decision> {
        let time = Micros::new(self.frame * 1_000_000 / 60);
        self.frame += 1;
        let mut decision = None;
        while self.next_tick < ServerTime::ZERO + time {
            let now = self.next_tick;
            while let Some((at, sent, offset, made)) = self.flying.pop_front_if(|p| p.0 <= now) {
                let made_with = &[offset; 4][..made.len()];
                let packet = Packet::new(sent, offset, made.first(), made_with);
                assert!(self.throttle.receive(at, &packet));
            }
            decision = self.throttle.tick(now);
            self.next_tick += Micros::millis(16);
        }
        if let Some(decision) = decision {
            self.clock.steer(decision.target);
        }
        let sent = ClientTime::ZERO + time + self.skew;
        let made = self.clock.advance(sent);
        let arrival = ServerTime::ZERO + time + Micros::from_ms(delay_ms);
        let arrival = self
            .flying
            .back()
            .map_or(arrival, |last| last.0.max(arrival));
        self.flying
            .push_back((arrival, sent, self.clock.offset(), made));
        decision
    }

    /// Plays `frames` frames and returns the last decision.
    pub fn play(&mut self, frames: usize, mut delay_ms: impl FnMut(usize) -> f64) -> Decision {
        let decisions = (0..frames).filter_map(|frame| self.frame(delay_ms(frame)));
        decisions.last().unwrap()
    }
}
