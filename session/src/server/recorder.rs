//! Puts a recorded player's packets back in the order of sending, with the lost ones filled in.

use std::collections::VecDeque;

use slackline_rows::{RecordedPacket, RecordedTick};
use slackline_throttle::{Micros, ServerTime};

use crate::Event;

/// How long a packet is waited for once a later one has come. The later one resent its commands,
/// so calling it lost changes no score.
const REORDER_TIMEOUT: Micros = Micros::millis(1000);
/// The most packets, and the most ticks, that wait to be polled. More are dropped.
const CAPACITY: usize = 1024;

pub(super) struct Recorder {
    /// Sorted by sequence.
    packets: VecDeque<RecordedPacket>,
    ticks: VecDeque<RecordedTick>,
    /// The last packet given out.
    last: Option<RecordedPacket>,
    pub now: ServerTime,
    /// Once stopped, it takes nothing new and waits for no packet.
    pub is_stopped: bool,
}

impl Recorder {
    pub fn new() -> Self {
        Self {
            packets: VecDeque::with_capacity(CAPACITY),
            ticks: VecDeque::with_capacity(CAPACITY),
            last: None,
            now: ServerTime::ZERO,
            is_stopped: false,
        }
    }

    pub fn packet(&mut self, packet: RecordedPacket) {
        let is_new = self.last.is_none_or(|last| packet.sequence > last.sequence);
        if is_new && !self.is_stopped && self.packets.len() < CAPACITY {
            let index = self
                .packets
                .partition_point(|it| it.sequence < packet.sequence);
            self.packets.insert(index, packet);
        }
    }

    pub fn tick(&mut self, tick: RecordedTick) {
        if !self.is_stopped && self.ticks.len() < CAPACITY {
            self.ticks.push_back(tick);
        }
    }

    pub fn poll(&mut self) -> Option<Event> {
        let packet = self.next_packet().map(Event::Packet);
        packet.or_else(|| self.ticks.pop_front().map(Event::Tick))
    }

    fn next_packet(&mut self) -> Option<RecordedPacket> {
        let next = *self.packets.front()?;
        // Between two epochs the client's clock jumped, so no send time can be estimated there.
        let before_gap =
            |last: &RecordedPacket| last.epoch == next.epoch && next.sequence > last.sequence + 1;
        let Some(last) = self.last.filter(before_gap) else {
            self.last = self.packets.pop_front();
            return self.last;
        };
        let has_timed_out = next.arrival_us <= Some((self.now - REORDER_TIMEOUT).get());
        if !has_timed_out && !self.is_stopped && self.packets.len() < CAPACITY {
            return None;
        }
        // The lost packets are taken to be evenly spaced between their neighbours.
        let gap = (next.sequence - last.sequence) as i64;
        self.last = Some(RecordedPacket {
            sequence: last.sequence + 1,
            sent_us: last.sent_us + next.sent_us.saturating_sub(last.sent_us) / gap,
            offset_us: last.offset_us + next.offset_us.saturating_sub(last.offset_us) / gap,
            arrival_us: None,
            epoch: last.epoch,
        });
        self.last
    }
}
