//! Where the game's output goes on the tick: into buffers that were allocated before it.

use std::sync::Arc;

use slackline_fleet::{Sampling, TickSample};
use slackline_game::{ClientId, Host};
use slackline_rows::{RecordedPacket, RecordedTick, Subject};
use slackline_session::{Event, Interval, Policies};
use slackline_throttle::{Micros, ServerTime};

use crate::{
    net::{ConnectionId, Outbound},
    relay::Filler,
};

/// Room for each player in each of the relay's buffers: half a second of recorded packets and
/// ticks, and several intervals.
const SAMPLES_PER_SLOT: usize = 64;
const INTERVALS_PER_SLOT: usize = 8;
/// Room for notes about the server itself, and for a small server's bursts.
const SPARE: usize = 4_096;

/// A player's shots over some time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shots {
    pub(crate) fired: u32,
    pub(crate) hit: u32,
}

/// One thing that the tick tells the reporter. The number is the player's slot.
pub(crate) enum Note {
    /// From here on the slot runs under these policies, and its rows carry these labels.
    Labelled(usize, Box<Policies>, Arc<Subject>),
    Sampled(usize, Sampling),
    Left(usize),
    Exposed(usize, ServerTime),
    /// The next of [`Notes::intervals`] has closed, and these shots were fired in it.
    Interval(usize, Shots),
    Packet(usize, RecordedPacket),
    Decision(usize, RecordedTick),
    Refused(&'static str),
    /// With how long the tick took.
    Tick(TickSample, Micros),
}

/// What there was no room for, because the thread that empties it had fallen behind.
#[derive(Clone, Copy, Default)]
pub(crate) struct Overflow {
    pub(crate) rows: u64,
    pub(crate) samples: u64,
    pub(crate) packets: u64,
}

pub(crate) struct Notes {
    pub(crate) notes: Vec<Note>,
    /// Kept apart because they are large and few.
    pub(crate) intervals: Vec<Interval>,
    pub(crate) overflow: Overflow,
    /// Notes that may be dropped stop at this length, which leaves room for every interval and
    /// exposure.
    sample_limit: usize,
}

impl Notes {
    pub(crate) fn for_slots(slots: usize) -> Self {
        let sample_limit = SAMPLES_PER_SLOT * slots + SPARE;
        let intervals = INTERVALS_PER_SLOT * slots;
        Self {
            notes: Vec::with_capacity(sample_limit + 2 * intervals + SPARE),
            intervals: Vec::with_capacity(intervals),
            overflow: Overflow::default(),
            sample_limit,
        }
    }

    /// Adds a note that may be dropped when the reporter is behind.
    pub(crate) fn sample(&mut self, note: Note) {
        if self.notes.len() < self.sample_limit {
            self.notes.push(note);
        } else {
            self.overflow.samples += 1;
        }
    }
}

pub(crate) struct TickOutput {
    pub(crate) packets: Filler<Outbound>,
    pub(crate) notes: Filler<Notes>,
    /// Each slot's connection, and whether it is recorded or shadowed.
    pub(super) connections: Vec<Option<(ConnectionId, Sampling)>>,
    /// Each slot's shots since its last interval closed.
    pub(super) shots: Vec<Shots>,
}

impl TickOutput {
    /// Adds a note that is never dropped. Past the reserve this allocates, which only a player who
    /// joins, leaves or changes arm can bring about.
    pub(super) fn note(&mut self, note: Note) {
        self.notes.current.notes.push(note);
    }
}

impl Host for TickOutput {
    fn send(&mut self, client: ClientId, bytes: &[u8]) {
        if let Some((connection, _)) = self.connections[client.0 as usize]
            && !self.packets.current.push(connection, bytes)
        {
            self.notes.current.overflow.packets += 1;
        }
    }

    fn shot(&mut self, client: ClientId, is_hit: bool) {
        let shots = &mut self.shots[client.0 as usize];
        shots.fired += 1;
        shots.hit += u32::from(is_hit);
    }

    fn event(&mut self, client: ClientId, event: Event) {
        let (slot, notes) = (client.0 as usize, &mut self.notes.current);
        let is_recorded = self.connections[slot].is_some_and(|(_, it)| it.recorded);
        match event {
            Event::Interval(interval) if notes.intervals.len() < notes.intervals.capacity() => {
                notes.intervals.push(interval);
                let shots = std::mem::take(&mut self.shots[slot]);
                self.note(Note::Interval(slot, shots));
            }
            Event::Interval(_) => notes.overflow.rows += 1,
            Event::Exposed(at) => self.note(Note::Exposed(slot, at)),
            Event::Packet(packet) => notes.sample(Note::Packet(slot, packet)),
            Event::Tick(tick) if is_recorded => notes.sample(Note::Decision(slot, tick)),
            // Intervals carry the flag, and the network thread stamps packets as they arrive.
            Event::Tick(_) | Event::Flagged(_) | Event::Warning(_) => {}
        }
    }
}
