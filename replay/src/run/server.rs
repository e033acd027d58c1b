//! The server's side of a run: the live input buffer and throttle, fed from the simulated link.

use std::collections::VecDeque;

use slackline_throttle::{
    CommandNumber, Decision, Fate, InputBuffer, Offset, Packet, ServerTime, Step, Throttle, Timing,
};

use super::link::Flight;

/// A packet repeats no more commands than this. Older ones were starved long ago.
const MAX_REPEATED: usize = 65_536;

pub(super) struct Server {
    throttle: Option<Throttle>,
    buffer: InputBuffer<()>,
    /// The offsets with which the commands from `first_missing` on were made.
    missing: VecDeque<Offset>,
    first_missing: CommandNumber,
}

impl Server {
    pub fn new(timing: Timing, throttle: Option<Throttle>, first: CommandNumber) -> Self {
        Self {
            throttle,
            buffer: InputBuffer::new(timing, first),
            missing: VecDeque::new(),
            first_missing: first,
        }
    }

    /// Keeps the client's next command until a packet brings it. The throttle cannot see it here.
    pub fn expect(&mut self, made_with: Offset) {
        if self.missing.len() == MAX_REPEATED {
            self.missing.pop_front();
            self.first_missing = self.first_missing + 1;
        }
        self.missing.push_back(made_with);
    }

    pub fn receive(&mut self, flight: &Flight) {
        let first = self.first_missing.min(flight.end);
        let new = (flight.end - first) as usize;
        if let Some(throttle) = &mut self.throttle {
            let made_with = &self.missing.make_contiguous()[..new];
            let packet = Packet::new(flight.sent, flight.offset, first, made_with);
            throttle.receive(flight.arrival, &packet);
        }
        for index in 0..new {
            self.buffer.insert(flight.arrival, first + index as i64, ());
        }
        self.missing.drain(..new);
        self.first_missing = self.first_missing + new as i64;
    }

    /// The next command that has come due by `now`.
    pub fn due(&mut self, now: ServerTime) -> Option<(CommandNumber, Fate)> {
        loop {
            if let Step::Due { number, fate } = self.buffer.poll(now)? {
                return Some((number, fate));
            }
        }
    }

    pub fn decide(&mut self, now: ServerTime) -> Option<Decision> {
        self.throttle.as_mut()?.tick(now)
    }
}
