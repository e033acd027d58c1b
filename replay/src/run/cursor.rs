//! Reads a trace from start to end.

use slackline_throttle::Micros;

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
