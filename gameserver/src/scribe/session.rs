//! One connection as the scribe knows it: its labels, and the records that it numbers.

use std::sync::Arc;

use slackline_fleet::Exposures;
use slackline_rows::{RecordedPacket, RecordedTick, ShadowScore, Subject, Window};
use slackline_throttle::{Pacing, ServerTime};

use super::{
    Output,
    recorder::Recorder,
    shadow::{Named, Shadows},
};
use crate::tick::Watch;

pub(super) struct Session {
    subject: Arc<Subject>,
    windows: u32,
    exposed: Exposures,
    watch: Watch,
    recorder: Recorder,
    shadows: Shadows,
}

impl Session {
    pub(super) fn new(subject: Arc<Subject>) -> Self {
        let (exposed, watch, recorder, shadows) = Default::default();
        Self {
            subject,
            windows: 0,
            exposed,
            watch,
            recorder,
            shadows,
        }
    }

    pub(super) fn subject(&self) -> &Subject {
        &self.subject
    }

    /// Returns the labels that the session had.
    pub(super) fn relabel(&mut self, subject: Arc<Subject>, out: &mut Output) -> Arc<Subject> {
        self.end_chunk(out);
        std::mem::replace(&mut self.subject, subject)
    }

    pub(super) fn close(mut self, out: &mut Output) -> Arc<Subject> {
        self.watch(Watch::default(), out);
        self.subject
    }

    pub(super) fn watch(&mut self, watch: Watch, out: &mut Output) {
        if self.watch.recorded && !watch.recorded {
            self.end_chunk(out);
            self.recorder.mark_gap();
        }
        self.watch = watch;
    }

    pub(super) fn expose(&mut self, at: ServerTime, out: &mut Output) {
        let at = out.calendar.unix(at);
        self.exposed.log(&self.subject, at, |row| out.put(row));
    }

    pub(super) fn window(
        &mut self,
        closed: &slackline_game::Window,
        shadows: &[Named],
        out: &mut Output,
    ) {
        let began = out.calendar.unix(closed.start);
        let mut row = Window::new(self.subject.clone(), self.windows, began, closed.counters);
        row.signal_kind = closed.signal_kind;
        row.flagged = closed.flagged;
        row.decision = closed.decision.clone();
        out.put(row);
        if self.watch.shadowed {
            let on_deadline =
                self.subject.pacing == slackline_experiments::Pacing::Deadline.to_string();
            let pacing = if on_deadline {
                Pacing::Deadline
            } else {
                Pacing::Frame
            };
            for (score, (_, name)) in self
                .shadows
                .window(closed, shadows, pacing)
                .into_iter()
                .zip(shadows)
            {
                let mut row =
                    ShadowScore::new(self.subject.clone(), self.windows, began, name.clone());
                (row.shadow, row.live) = (score, closed.counters);
                out.put(row);
            }
        }
        self.windows += 1;
        self.recorder.round_trip = closed.round_trip;
        self.end_chunk(out);
    }

    pub(super) fn packet(&mut self, packet: &RecordedPacket, out: &mut Output) {
        if self.watch.shadowed {
            self.shadows.packet(packet);
        }
        if self.watch.recorded {
            // Packets that an overloaded server left out must not pass for one long frame.
            if self.recorder.skips_to(packet) {
                self.end_chunk(out);
                self.recorder.mark_gap();
            }
            self.recorder.push(packet);
            self.end_full_chunk(out);
        }
    }

    pub(super) fn decision(&mut self, tick: &RecordedTick, out: &mut Output) {
        self.recorder.ticks.push(*tick);
        self.end_full_chunk(out);
    }

    fn end_full_chunk(&mut self, out: &mut Output) {
        if self.recorder.is_full() {
            self.end_chunk(out);
        }
    }

    fn end_chunk(&mut self, out: &mut Output) {
        if let Some(chunk) = self.recorder.chunk(&self.subject, out.calendar) {
            out.put(chunk);
        }
    }
}
