//! Where the game's output goes on the tick: into buffers that were allocated before it.

use std::{sync::Arc, time::Duration};

use slackline_game::{ClientId, Host, Window};
use slackline_rows::{RecordedPacket, RecordedTick, Subject};
use slackline_throttle::ServerTime;

use crate::{
    net::{Outbound, Seat},
    relay::Filler,
};

/// Room per slot in each of the relay's buffers: half a second of samples, and several windows.
const SAMPLES_PER_SLOT: usize = 64;
const WINDOWS_PER_SLOT: usize = 8;
/// Room for notes about the server itself, and for a small server's bursts.
const SPARE: usize = 4_096;

/// What is done with a player's link besides throttling it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Watch {
    pub(crate) recorded: bool,
    pub(crate) shadowed: bool,
}

/// One thing that the tick tells the scribe. The number is the player's slot.
pub(crate) enum Note {
    /// From here on the slot's rows carry these labels.
    Labelled(u32, Arc<Subject>),
    Watched(u32, Watch),
    Left(u32),
    Exposed(u32, ServerTime),
    /// The next of [`Notes::windows`] has closed.
    Window(u32),
    Packet(u32, RecordedPacket),
    Decision(u32, RecordedTick),
    Refused(&'static str),
    Tick(TickNote),
}

pub(crate) struct TickNote {
    pub(crate) at: ServerTime,
    pub(crate) lateness: Duration,
    pub(crate) duration: Duration,
    pub(crate) hitch: bool,
    pub(crate) matches: usize,
}

/// What there was no room for, because the thread that empties it had fallen behind.
#[derive(Clone, Copy, Default)]
pub(crate) struct Overflow {
    pub(crate) windows: u64,
    pub(crate) samples: u64,
    pub(crate) packets: u64,
}

pub(crate) struct Notes {
    pub(crate) notes: Vec<Note>,
    /// Kept apart because they are large and few.
    pub(crate) windows: Vec<Window>,
    pub(crate) overflow: Overflow,
    /// Samples stop here, which leaves room for every window and exposure.
    sample_limit: usize,
}

impl Notes {
    pub(crate) fn for_slots(slots: usize) -> Self {
        let sample_limit = SAMPLES_PER_SLOT * slots + SPARE;
        let windows = WINDOWS_PER_SLOT * slots;
        Self {
            notes: Vec::with_capacity(sample_limit + 2 * windows + SPARE),
            windows: Vec::with_capacity(windows),
            overflow: Overflow::default(),
            sample_limit,
        }
    }

    /// A note that can be spared when the scribe is behind.
    pub(crate) fn sample(&mut self, note: Note) {
        if self.notes.len() < self.sample_limit {
            self.notes.push(note);
        } else {
            self.overflow.samples += 1;
        }
    }
}

pub(crate) struct Outlet {
    pub(crate) packets: Filler<Outbound>,
    pub(crate) notes: Filler<Notes>,
    /// Each slot's connection, and whether its decisions are recorded.
    pub(super) seats: Vec<Option<(Seat, bool)>>,
}

impl Outlet {
    /// A note that is never dropped. Past the reserve this allocates, which only a player who
    /// joins, leaves or changes arm can bring about.
    pub(super) fn note(&mut self, note: Note) {
        self.notes.current.notes.push(note);
    }
}

impl Host for Outlet {
    fn send(&mut self, client: ClientId, bytes: &[u8]) {
        if let Some((seat, _)) = self.seats[client.0 as usize]
            && !self.packets.current.push(seat, bytes)
        {
            self.notes.current.overflow.packets += 1;
        }
    }

    fn window(&mut self, client: ClientId, window: &Window) {
        let notes = &mut self.notes.current;
        if notes.windows.len() < notes.windows.capacity() {
            notes.windows.push(window.clone());
            notes.notes.push(Note::Window(client.0));
        } else {
            notes.overflow.windows += 1;
        }
    }

    fn exposure(&mut self, client: ClientId, at: ServerTime) {
        self.note(Note::Exposed(client.0, at));
    }

    fn recorded_packet(&mut self, client: ClientId, packet: &RecordedPacket) {
        self.notes.current.sample(Note::Packet(client.0, *packet));
    }

    fn recorded_tick(&mut self, client: ClientId, tick: &RecordedTick) {
        if let Some((_, true)) = self.seats[client.0 as usize] {
            self.notes.current.sample(Note::Decision(client.0, *tick));
        }
    }
}
