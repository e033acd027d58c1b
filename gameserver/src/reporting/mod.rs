//! The reporter thread: it turns the tick's notes into rows, metrics, recordings and shadow scores,
//! so that the tick need not allocate.

mod shots;

use std::{iter, sync::Arc};

use slackline_fleet::{
    Calendar, ClientKind, PlayerReport, RecordingFolder, ServerReporter, TickSample, calendar_at,
};
use slackline_rows::Sink;
use slackline_session::Event;

use self::shots::UnsentShots;
use crate::{
    Options, StartError,
    relay::Drainer,
    shared::Shared,
    tick::{Note, Notes},
};

pub(crate) struct ReporterThread {
    shared: Arc<Shared>,
    reporter: ServerReporter,
    sink: Arc<dyn Sink>,
    calendar: Calendar,
    /// By slot.
    players: Vec<Option<PlayerReport>>,
    shots: Vec<UnsentShots>,
}

impl ReporterThread {
    pub(crate) fn new(
        options: &Options,
        slots: usize,
        shared: Arc<Shared>,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, StartError> {
        let folder = options.record_dir.clone().map(|folder| {
            RecordingFolder::start(&folder, options.record_limit)
                .map_err(|cause| StartError::RecordDir { folder, cause })
        });
        Ok(Self {
            reporter: ServerReporter::new(
                options.info(),
                options.sampler.shadows.clone(),
                &options.registry,
                Some(sink.clone()),
                folder.transpose()?,
            )?,
            calendar: calendar_at(shared.clock.now()),
            players: iter::repeat_with(|| None).take(slots).collect(),
            shots: iter::repeat_with(UnsentShots::default)
                .take(slots)
                .collect(),
            sink,
            shared,
        })
    }

    /// Runs until the tick has handed over its last notes.
    pub(crate) fn run(mut self, relay: &Drainer<Notes>) {
        for mut notes in &relay.full {
            self.drain(&mut notes);
            relay.give_back(notes);
        }
        self.reporter.finish(self.calendar);
    }

    /// Works through `notes` and leaves them empty.
    pub(crate) fn drain(&mut self, notes: &mut Notes) {
        let mut intervals = notes.intervals.drain(..);
        for note in notes.notes.drain(..) {
            match note {
                Note::Tick(tick, duration) => self.tick(tick, duration.ms()),
                Note::Refused(reason) => self.shared.metrics.refused(reason, 1),
                Note::Labelled(slot, policies, subject) => {
                    self.send_shots(slot);
                    match &mut self.players[slot] {
                        Some(player) => self.reporter.relabel(player, &policies, subject),
                        empty => {
                            *empty = Some(self.reporter.join(
                                ClientKind::Embedded,
                                &policies,
                                subject,
                                self.calendar,
                            ))
                        }
                    }
                }
                Note::Sampled(slot, sampling) => {
                    if let Some(player) = &mut self.players[slot] {
                        self.reporter.sample(player, sampling);
                    }
                }
                Note::Left(slot) => {
                    self.send_shots(slot);
                    if let Some(player) = self.players[slot].take() {
                        self.reporter.leave(player);
                    }
                }
                Note::Interval(slot, shots) => {
                    let interval = intervals.next().expect("each such note has an interval");
                    if self.shots[slot].add(shots, self.calendar.unix_us(interval.start)) {
                        self.send_shots(slot);
                    }
                    self.event(slot, Event::Interval(interval));
                }
                Note::Exposed(slot, at) => self.event(slot, Event::Exposed(at)),
                Note::Packet(slot, packet) => self.event(slot, Event::Packet(packet)),
                Note::Decision(slot, tick) => self.event(slot, Event::Tick(tick)),
            }
        }
        let lost = std::mem::take(&mut notes.overflow);
        let kinds = [
            ("window", lost.rows),
            ("sample", lost.samples),
            ("packet", lost.packets),
        ];
        for (kind, count) in kinds.into_iter().filter(|&(_, count)| count > 0) {
            let overflow = &self.shared.metrics.overflow;
            overflow.with_label_values(&[kind]).inc_by(count);
        }
        if lost.rows > 0 {
            tracing::warn!(
                "{} rows were lost because the server is overloaded",
                lost.rows
            );
        }
    }

    fn send_shots(&mut self, slot: usize) {
        if let Some(player) = &self.players[slot] {
            // The sink counts what it has no room for.
            let put = &mut |record| {
                self.sink.offer(record);
            };
            self.shots[slot].send(player.subject(), &self.shared, put);
        }
    }

    fn event(&mut self, slot: usize, event: Event) {
        if let Some(player) = &mut self.players[slot] {
            self.reporter.event(player, event, self.calendar);
        }
    }

    fn tick(&mut self, tick: TickSample, duration_ms: f64) {
        self.shared.metrics.duration.observe(duration_ms / 1e3);
        if self.reporter.tick(tick) {
            self.reporter.report_health(self.calendar);
            self.calendar.follow(calendar_at(self.shared.clock.now()));
            self.reporter
                .retire_series(self.shared.assigner().experiments());
        }
    }
}
