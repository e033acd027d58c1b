//! The scribe's thread: all that is made of the tick's notes, so that the tick need not make it.

mod files;
mod recorder;
mod session;
mod shadow;

use std::sync::Arc;

use files::Files;
use session::Session;
use slackline_fleet::Health;
use slackline_rows::{Record, Sink};

use crate::{
    Options, StartError,
    clock::Calendar,
    metrics::Series,
    relay::Drainer,
    server::Shared,
    tick::{Note, Notes, TickNote},
};

/// Where finished records go.
struct Output {
    sink: Arc<dyn Sink>,
    files: Option<Files>,
    calendar: Calendar,
}

impl Output {
    /// The sink counts what it has no room for.
    fn put(&mut self, record: impl Into<Record>) {
        let record = record.into();
        if let (Record::Recording(chunk), Some(files)) = (&record, &mut self.files) {
            files.write(chunk.clone());
        }
        self.sink.offer(record);
    }
}

pub(crate) struct Scribe {
    shared: Arc<Shared>,
    out: Output,
    sessions: Vec<Option<Session>>,
    shadows: Vec<shadow::Named>,
    series: Series,
    health: Health,
    /// Whether the server has had only bots, and at least one.
    only_bots: Option<bool>,
}

impl Scribe {
    pub(crate) fn new(
        options: &Options,
        slots: usize,
        shared: Arc<Shared>,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, StartError> {
        let files = options.record_dir.as_ref().map(|folder| {
            Files::start(folder, options.record_limit).map_err(|error| {
                let folder = folder.display();
                StartError::Options(format!(
                    "--record-dir {folder}: {error}; name a writable folder"
                ))
            })
        });
        Ok(Self {
            out: Output {
                sink,
                files: files.transpose()?,
                calendar: Calendar::new(shared.clock),
            },
            sessions: (0..slots).map(|_| None).collect(),
            shadows: options
                .shadows
                .iter()
                .map(|policy| (policy.clone(), policy.to_string().into()))
                .collect(),
            series: Series::new(shared.metrics.clone()),
            health: Health::default(),
            only_bots: None,
            shared,
        })
    }

    /// Runs until the tick has handed over its last notes.
    pub(crate) fn run(mut self, relay: &Drainer<Notes>) {
        for mut notes in &relay.full {
            self.write(&mut notes);
            relay.give_back(notes);
        }
        self.report_health();
        if let Some(files) = self.out.files {
            files.finish();
        }
    }

    /// Works through `notes` and leaves them empty.
    pub(crate) fn write(&mut self, notes: &mut Notes) {
        let mut windows = notes.windows.drain(..);
        for note in notes.notes.drain(..) {
            match note {
                Note::Tick(tick) => self.tick(&tick),
                Note::Refused(reason) => self.shared.metrics.refused(reason, 1),
                Note::Labelled(slot, subject) => {
                    self.only_bots = Some(self.only_bots.unwrap_or(true) && subject.simulated);
                    self.series.enter(&subject);
                    match &mut self.sessions[slot as usize] {
                        Some(session) => {
                            self.series.leave(&session.relabel(subject, &mut self.out))
                        }
                        empty => *empty = Some(Session::new(subject)),
                    }
                }
                Note::Left(slot) => {
                    if let Some(session) = self.sessions[slot as usize].take() {
                        self.series.leave(&session.close(&mut self.out));
                    }
                }
                Note::Window(slot) => {
                    if let (Some(window), Some(session)) =
                        (windows.next(), &mut self.sessions[slot as usize])
                    {
                        self.series.window(session.subject(), &window.counters);
                        session.window(&window, &self.shadows, &mut self.out);
                    }
                }
                Note::Watched(slot, watch) => {
                    self.with(slot, |session, out| session.watch(watch, out))
                }
                Note::Exposed(slot, at) => self.with(slot, |session, out| session.expose(at, out)),
                Note::Packet(slot, packet) => {
                    self.with(slot, |session, out| session.packet(&packet, out))
                }
                Note::Decision(slot, tick) => {
                    self.with(slot, |session, out| session.decision(&tick, out))
                }
            }
        }
        let lost = std::mem::take(&mut notes.overflow);
        for (kind, count) in [
            ("window", lost.windows),
            ("sample", lost.samples),
            ("packet", lost.packets),
        ] {
            if count > 0 {
                self.shared
                    .metrics
                    .overflow
                    .with_label_values(&[kind])
                    .inc_by(count);
            }
        }
        if lost.windows > 0 {
            tracing::warn!(
                "{} rows were lost because the server is overloaded",
                lost.windows
            );
        }
    }

    fn with(&mut self, slot: u32, work: impl FnOnce(&mut Session, &mut Output)) {
        if let Some(session) = &mut self.sessions[slot as usize] {
            work(session, &mut self.out);
        }
    }

    fn tick(&mut self, tick: &TickNote) {
        let metrics = &self.shared.metrics;
        metrics.ticks.inc();
        metrics.hitches.inc_by(tick.hitch.into());
        metrics.lateness.observe(tick.lateness.as_secs_f64());
        metrics.duration.observe(tick.duration.as_secs_f64());
        metrics.matches.set(tick.matches as i64);
        let matches = tick.matches as u32;
        if self
            .health
            .count(tick.at, tick.lateness, tick.hitch, matches)
        {
            self.report_health();
            self.out.calendar.follow();
            let rules = self.shared.rules();
            self.series
                .retire(|experiment, arm| rules.arm(experiment, arm).is_some());
        }
    }

    fn report_health(&mut self) {
        let Some((end, mut row)) = self.health.close() else {
            return;
        };
        row.server = self.shared.name.clone();
        row.time_us = self.out.calendar.unix(end);
        row.simulated = self.only_bots.unwrap_or(false);
        row.players = self.sessions.iter().flatten().count() as u32;
        self.out.put(row);
    }
}
