//! Turns one session's events into the records that are stored.

use std::sync::Arc;

use slackline_rows::{
    Counters, Enrollment, Exposure, Record, RecordedPacket, RecordedTick, Recording, ShadowScore,
    Subject, Window,
};
use slackline_session::{Event, Interval};
use slackline_throttle::{Micros, Pacing, PolicySpec, ServerTime};

use crate::{
    Calendar,
    open_row::{OpenRow, is_bad},
};

/// How many logged enrollments are remembered. One that is forgotten is merely logged again.
const MAX_EXPOSURES: usize = 4 * Subject::MAX_ENROLLMENTS;

/// Labels, numbers and dates the records of one connection. It allocates, so run it off the tick.
///
/// Rows follow trouble: the calm intervals of one UTC minute share a row. An interval has a row of
/// its own, at once, if it is bad, recorded, scored by a shadow, or the first in an arm.
///
/// Each method hands its records to `put`, which is usually a pipeline's sink. Call
/// [`finish`](Self::finish) when the player leaves, or the last row is lost.
pub struct Reporter {
    subject: Arc<Subject>,
    calendar: Calendar,
    /// How many rows have been begun.
    rows: u32,
    open_row: Option<OpenRow>,
    has_fixed_rows: bool,
    /// Whether the interval under way gets its own row, however calm it is.
    is_watched: bool,
    exposed: Vec<Enrollment>,
    // The recording's open chunk, and what joins it to the last.
    packets: Vec<RecordedPacket>,
    ticks: Vec<RecordedTick>,
    chunks: u32,
    chunk_start: ServerTime,
    next_sequence: Option<u64>,
    min_rtt: Option<Micros>,
}

impl Reporter {
    /// For a connection whose rows start with these labels.
    pub fn new(subject: Arc<Subject>, calendar: Calendar) -> Self {
        Self {
            subject,
            calendar,
            rows: 0,
            open_row: None,
            has_fixed_rows: false,
            is_watched: false,
            exposed: Vec::new(),
            packets: Vec::new(),
            ticks: Vec::new(),
            chunks: 0,
            chunk_start: ServerTime::ZERO,
            next_sequence: None,
            min_rtt: None,
        }
    }

    /// With `true`, every interval gets a row of its own.
    pub fn with_fixed_rows(self, has_fixed_rows: bool) -> Self {
        Self {
            has_fixed_rows,
            ..self
        }
    }

    /// The labels that rows now get.
    pub fn subject(&self) -> &Arc<Subject> {
        &self.subject
    }

    /// See [`Calendar::follow`].
    pub fn follow_calendar(&mut self, fresh: Calendar) {
        self.calendar.follow(fresh);
    }

    /// Takes the session's next event. A warning goes to the log.
    pub fn handle_event(&mut self, event: Event, put: &mut impl FnMut(Record)) {
        self.is_watched |= matches!(event, Event::Packet(_) | Event::Tick(_));
        match event {
            Event::Exposed(at) => self.expose(at, put),
            Event::Interval(interval) => {
                self.min_rtt = interval.min_rtt;
                self.add_interval(interval, put);
                self.end_chunk(put);
            }
            // Its intervals carry the flag from now on.
            Event::Flagged(_) => {}
            Event::Warning(warning) => tracing::warn!("{warning}"),
            Event::Packet(packet) => {
                // Packets that an overloaded server left out must not pass for one long frame.
                if self
                    .next_sequence
                    .is_some_and(|next| packet.sequence > next)
                {
                    self.interrupt_recording(put);
                }
                self.next_sequence = packet.sequence.checked_add(1);
                self.packets.push(packet);
            }
            Event::Tick(tick) => self.ticks.push(tick),
        }
        if self.packets.len().max(self.ticks.len()) >= Recording::MAX_ENTRIES {
            self.end_chunk(put);
        }
    }

    /// The record of what a shadow `policy` scored over an interval. Call it before that interval's
    /// event, whose row then has the same number.
    pub fn shadow_score(
        &mut self,
        interval: &Interval,
        policy: &PolicySpec,
        shadow: Counters,
    ) -> Record {
        self.is_watched = true;
        Record::Shadow(ShadowScore {
            subject: self.subject.clone(),
            sequence: self.rows,
            time_us: self.calendar.unix_us(interval.start),
            shadow_policy: policy.to_string().into(),
            shadow,
            live: interval.counters,
        })
    }

    /// Gives later rows other labels. Call it after the events of a change of policies.
    pub fn relabel(&mut self, subject: Arc<Subject>, put: &mut impl FnMut(Record)) {
        self.close_row(put);
        self.end_chunk(put);
        self.subject = subject;
    }

    /// Hands over all that is left, after the last event of a player who leaves.
    pub fn finish(mut self, put: &mut impl FnMut(Record)) {
        self.close_row(put);
        self.end_chunk(put);
    }

    /// Hands over what has been recorded, when recording stops.
    pub fn interrupt_recording(&mut self, put: &mut impl FnMut(Record)) {
        self.end_chunk(put);
        // A skipped chunk number tells a reader that time is missing here.
        self.chunks += u32::from(self.chunks > 0);
    }

    fn add_interval(&mut self, interval: Interval, put: &mut impl FnMut(Record)) {
        let is_watched = std::mem::take(&mut self.is_watched);
        let stands_alone = self.has_fixed_rows || is_watched || is_bad(&interval.counters);
        let next_begins_us = self.calendar.unix_us(interval.end);
        let row = Window {
            subject: self.labels_of(&interval),
            sequence: self.rows,
            time_us: self.calendar.unix_us(interval.start),
            counters: interval.counters,
            intervals: 1,
            signal_kind: interval.signal_kind,
            flagged: interval.flagged,
            decision: interval.decision,
        };
        match &mut self.open_row {
            Some(open) if !stands_alone && open.takes(&row) => open.add(row),
            _ => {
                self.close_row(put);
                self.open_row = Some(OpenRow::new(row));
                self.rows = self.rows.wrapping_add(1);
            }
        }
        if stands_alone || !self.open_row.iter().any(|it| it.covers(next_begins_us)) {
            self.close_row(put);
        }
    }

    /// A client that was told to pace by deadline may have gone on making commands on its frames.
    fn labels_of(&self, interval: &Interval) -> Arc<Subject> {
        let mut subject = self.subject.clone();
        if interval.is_unpaced && matches!(subject.pacing.parse(), Ok(Pacing::Deadline)) {
            Arc::make_mut(&mut subject).pacing = Pacing::Frame.to_string();
        }
        subject
    }

    fn close_row(&mut self, put: &mut impl FnMut(Record)) {
        if let Some(open) = self.open_row.take() {
            put(open.close().into());
        }
    }

    /// Logs each enrollment once, however often other experiments change around it.
    fn expose(&mut self, at: ServerTime, put: &mut impl FnMut(Record)) {
        for enrollment in &self.subject.enrollments {
            if !self.exposed.contains(enrollment) {
                put(Record::Exposure(Exposure {
                    subject: self.subject.clone(),
                    time_us: self.calendar.unix_us(at),
                    enrollment: enrollment.clone(),
                }));
                self.exposed.push(enrollment.clone());
                // Otherwise a new arm would be judged, for a minute, by its bad rows alone.
                self.is_watched = true;
            }
        }
        self.exposed
            .drain(..self.exposed.len().saturating_sub(MAX_EXPOSURES));
    }

    fn end_chunk(&mut self, put: &mut impl FnMut(Record)) {
        if self.packets.is_empty() && self.ticks.is_empty() {
            return;
        }
        let first_tick = self.ticks.first().map(|tick| tick.server_time_us);
        let start = first_tick.or_else(|| self.packets.iter().find_map(|it| it.arrival_us));
        self.chunk_start = start.map_or(self.chunk_start, ServerTime::new);
        put(Record::Recording(Recording {
            subject: self.subject.clone(),
            sequence: self.chunks,
            time_us: self.calendar.unix_us(self.chunk_start),
            server_time_us: self.chunk_start.get(),
            round_trip_us: self.min_rtt.map(Micros::get),
            packets: std::mem::take(&mut self.packets),
            ticks: std::mem::take(&mut self.ticks),
        }));
        self.chunks += 1;
    }
}
