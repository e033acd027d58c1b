//! A bot's simulated link: each packet is held for the delay that a trace gives it, or lost.

use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

use slackline_replay::{Profile, Trace};
use slackline_throttle::Micros;

/// Packets in flight in one direction; more are lost, as at a full router. This is over half a
/// minute of a client at 240 frames a second.
const MAX_IN_FLIGHT: usize = 8_192;

/// The delay and loss between one bot and the server. A trace repeats when it ends.
#[derive(Clone, Debug)]
pub struct Link {
    up: Arc<Trace>,
    down: Option<Arc<Trace>>,
    start: Micros,
}

impl Link {
    /// A generated link repeats after this long.
    pub const GENERATED_LENGTH: Micros = Micros::new(300_000_000);

    /// Plays `trace` on the uplink. As in a replay, the downlink takes the trace's floor.
    pub fn playing(trace: Arc<Trace>) -> Self {
        Self {
            up: trace,
            down: None,
            start: Micros::new(0),
        }
    }

    /// A link of the profile's kind in both directions.
    pub fn generated(profile: Profile, seed: u64) -> Self {
        let trace = Arc::new(profile.generate(seed, Self::GENERATED_LENGTH));
        // One path has one distance and one roughness, but not the same spikes both ways.
        Self::playing(trace.clone()).with_downlink(trace)
    }

    /// Plays `trace` on the downlink, half of its length ahead of the uplink.
    pub fn with_downlink(self, trace: Arc<Trace>) -> Self {
        Self {
            down: Some(trace),
            ..self
        }
    }

    /// Starts this far into the trace, so that bots on one trace do not move in step.
    pub fn starting_at(self, start: Micros) -> Self {
        Self { start, ..self }
    }

    /// The delay of a packet that the bot sends `elapsed` microseconds after it first connected.
    pub(super) fn up(&self, elapsed: i64) -> Option<Micros> {
        self.up.fate_looped(Micros::new(self.start.get() + elapsed))
    }

    pub(super) fn down(&self, elapsed: i64) -> Option<Micros> {
        let Some(trace) = &self.down else {
            return Some(self.up.floor());
        };
        trace.fate_looped(Micros::new(
            self.start.get() + trace.end().get() / 2 + elapsed,
        ))
    }
}

/// Packets on their way, which may overtake each other.
#[derive(Default)]
pub(super) struct InFlight {
    /// Arrival time, then a count that keeps packets with equal times in order.
    packets: BinaryHeap<Reverse<(i64, u64, Vec<u8>)>>,
    sent: u64,
}

impl InFlight {
    pub(super) fn send(&mut self, now: i64, delay: Option<Micros>, packet: Vec<u8>) {
        if let Some(delay) = delay.filter(|_| self.packets.len() < MAX_IN_FLIGHT) {
            self.sent += 1;
            self.packets
                .push(Reverse((now + delay.get(), self.sent, packet)));
        }
    }

    pub(super) fn next_arrival(&self) -> Option<i64> {
        self.packets.peek().map(|Reverse((arrival, ..))| *arrival)
    }

    /// The next packet that has arrived by `now`, with the time at which it did.
    pub(super) fn arrived(&mut self, now: i64) -> Option<(i64, Vec<u8>)> {
        self.next_arrival().filter(|&arrival| arrival <= now)?;
        self.packets
            .pop()
            .map(|Reverse((arrival, _, packet))| (arrival, packet))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_overtake_get_lost_and_meet_the_trace_again() {
        let ms = |ms: i64| Micros::new(ms * 1_000);
        let rows = [(ms(0), Some(ms(50))), (ms(10), None), (ms(20), Some(ms(5)))];
        let link = Link::playing(Arc::new(Trace::from_rows(rows).unwrap()));
        let mut flight = InFlight::default();
        for (name, now) in [0, 10_000, 20_000, 30_000].into_iter().enumerate() {
            flight.send(now, link.up(now), vec![name as u8]);
        }
        assert_eq!(flight.arrived(24_999), None);
        let arrived: Vec<_> = std::iter::from_fn(|| flight.arrived(i64::MAX)).collect();
        assert_eq!(
            arrived,
            [(25_000, vec![2]), (50_000, vec![0]), (80_000, vec![3])]
        );
        assert_eq!(link.down(10_000), Some(ms(5)));
    }
}
