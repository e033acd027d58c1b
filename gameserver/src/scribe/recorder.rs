//! Collects one player's packets and decisions into chunks of a recording.

use std::sync::Arc;

use slackline_rows::{RecordedPacket, RecordedTick, Recording, Subject};
use slackline_throttle::{Micros, ServerTime};

use crate::clock::Calendar;

#[derive(Default)]
pub(super) struct Recorder {
    chunks: u32,
    packets: Vec<RecordedPacket>,
    next_sequence: Option<u64>,
    /// The least of the connection so far.
    pub(super) round_trip: Option<Micros>,
    pub(super) ticks: Vec<RecordedTick>,
    /// When the last chunk began.
    began: ServerTime,
}

impl Recorder {
    pub(super) fn skips_to(&self, packet: &RecordedPacket) -> bool {
        self.next_sequence
            .is_some_and(|next| packet.sequence > next)
    }

    pub(super) fn push(&mut self, packet: &RecordedPacket) {
        self.next_sequence = packet.sequence.checked_add(1);
        self.packets.push(*packet);
    }

    pub(super) fn is_full(&self) -> bool {
        self.packets.len().max(self.ticks.len()) >= Recording::MAX_ENTRIES
    }

    /// Leaves out a chunk's number, which tells a reader that time is missing here.
    pub(super) fn mark_gap(&mut self) {
        self.chunks += u32::from(self.chunks > 0);
    }

    /// What was collected since the last chunk, if anything was.
    pub(super) fn chunk(
        &mut self,
        subject: &Arc<Subject>,
        calendar: Calendar,
    ) -> Option<Recording> {
        if self.packets.is_empty() && self.ticks.is_empty() {
            return None;
        }
        let first_tick = self.ticks.first().map(|tick| tick.server_time_us);
        let first_arrival = || self.packets.iter().find_map(|packet| packet.arrival_us);
        self.began = first_tick
            .or_else(first_arrival)
            .map_or(self.began, ServerTime::new);
        let mut chunk = Recording::new(subject.clone(), self.chunks, calendar.unix(self.began));
        chunk.server_time_us = self.began.get();
        chunk.round_trip_us = self.round_trip.map(Micros::get);
        chunk.packets = std::mem::take(&mut self.packets);
        chunk.ticks = std::mem::take(&mut self.ticks);
        self.chunks += 1;
        Some(chunk)
    }
}
