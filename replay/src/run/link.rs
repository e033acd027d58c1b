//! Packets and targets on their way.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    sync::Arc,
};

use slackline_throttle::{ClientTime, CommandNumber, Micros, Offset, ServerTime};

use crate::Trace;

/// [`Trace::fate_at`] for times that never fall, without a search.
pub(super) struct Cursor<'a> {
    trace: &'a Trace,
    row: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, row: 0 }
    }

    pub fn fate_at(&mut self, time: Micros) -> Option<Micros> {
        while self.row + 1 < self.trace.len() && self.trace.row(self.row + 1).0 <= time {
            self.row += 1;
        }
        self.trace.row(self.row).1
    }
}

/// A packet in flight. It holds every command before `end` that the server lacks, so
/// acknowledgements need no model of their own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Flight {
    pub arrival: ServerTime,
    pub sent: ClientTime,
    pub offset: Offset,
    pub end: CommandNumber,
}

#[derive(Default)]
pub(super) struct Uplink(BinaryHeap<Reverse<Flight>>);

impl Uplink {
    pub fn send(&mut self, flight: Flight) {
        self.0.push(Reverse(flight));
    }

    /// The earliest packet that has arrived by `now`.
    pub fn receive(&mut self, now: ServerTime) -> Option<Flight> {
        self.0.peek().filter(|first| first.0.arrival <= now)?;
        self.0.pop().map(|first| first.0)
    }
}

pub(super) struct Downlink {
    trace: Option<Arc<Trace>>,
    floor: Micros,
    /// In order of both sending and arrival: a target that a newer one overtakes is dropped.
    targets: VecDeque<(Micros, Offset)>,
}

impl Downlink {
    pub fn new(trace: Option<Arc<Trace>>, floor: Micros) -> Self {
        Self {
            trace,
            floor,
            targets: VecDeque::new(),
        }
    }

    pub fn send(&mut self, now: Micros, target: Offset) {
        let trace = self.trace.as_ref();
        let Some(delay) = trace.map_or(Some(self.floor), |trace| trace.fate_looped(now)) else {
            return;
        };
        let arrival = now + delay;
        while self.targets.pop_back_if(|last| last.0 >= arrival).is_some() {}
        self.targets.push_back((arrival, target));
    }

    /// The newest target that has arrived since the last call.
    pub fn receive(&mut self, now: Micros) -> Option<Offset> {
        let arrived = std::iter::from_fn(|| self.targets.pop_front_if(|first| first.0 <= now));
        arrived.last().map(|(_, target)| target)
    }
}
