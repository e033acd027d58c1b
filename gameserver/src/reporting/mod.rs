//! The reporter thread: it turns the tick's notes into rows, metrics, recordings and shadow scores,
//! so that the tick need not allocate.

mod files;
mod shadow;
mod shots;

use std::{iter, sync::Arc};

use slackline_fleet::{Calendar, Health, Reporter, TickSample};
use slackline_rows::{Record, Sink};
use slackline_session::Event;

use self::{files::Files, shadow::Shadows, shots::UnsentShots};
use crate::{
    Options, StartError,
    metrics::Series,
    relay::Drainer,
    shared::Shared,
    tick::{Note, Notes, Sampling},
};

/// Where finished records go.
struct Outputs {
    sink: Arc<dyn Sink>,
    files: Option<Files>,
}

impl Outputs {
    /// The sink counts what it has no room for.
    fn put(&mut self, record: Record) {
        if let (Record::Recording(chunk), Some(files)) = (&record, &mut self.files) {
            files.write(chunk.clone());
        }
        self.sink.offer(record);
    }
}

struct Connection {
    reporter: Reporter,
    sampling: Sampling,
    shadows: Shadows,
    shots: UnsentShots,
}

pub(crate) struct ReporterThread {
    shared: Arc<Shared>,
    options: Options,
    outputs: Outputs,
    calendar: Calendar,
    /// By slot.
    connections: Vec<Option<Connection>>,
    series: Series,
    health: Health,
}

impl ReporterThread {
    pub(crate) fn new(
        options: &Options,
        slots: usize,
        shared: Arc<Shared>,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, StartError> {
        let files = options.record_dir.clone().map(|folder| {
            Files::start(&folder, options.record_limit)
                .map_err(|cause| StartError::RecordDir { folder, cause })
        });
        Ok(Self {
            options: options.clone(),
            outputs: Outputs {
                sink,
                files: files.transpose()?,
            },
            calendar: Calendar::at(shared.clock.now()),
            connections: iter::repeat_with(|| None).take(slots).collect(),
            series: Series::new(shared.metrics.clone()),
            health: Health::default(),
            shared,
        })
    }

    /// Runs until the tick has handed over its last notes.
    pub(crate) fn run(mut self, relay: &Drainer<Notes>) {
        for mut notes in &relay.full {
            self.drain(&mut notes);
            relay.give_back(notes);
        }
        self.report_health();
        if let Some(files) = self.outputs.files {
            files.finish();
        }
    }

    /// Works through `notes` and leaves them empty.
    pub(crate) fn drain(&mut self, notes: &mut Notes) {
        let mut intervals = notes.intervals.drain(..);
        for note in notes.notes.drain(..) {
            let put = &mut |record| self.outputs.put(record);
            match note {
                Note::Tick(tick, duration) => self.tick(tick, duration.ms()),
                Note::Refused(reason) => self.shared.metrics.refused(reason, 1),
                Note::Labelled(slot, subject) => {
                    self.health.player(&subject);
                    self.series.enter(&subject);
                    match &mut self.connections[slot] {
                        Some(Connection {
                            reporter, shots, ..
                        }) => {
                            shots.send(reporter.subject(), &self.shared, put);
                            self.series.leave(reporter.subject());
                            reporter.relabel(subject, put);
                        }
                        empty => {
                            *empty = Some(Connection {
                                reporter: Reporter::new(subject, self.calendar),
                                sampling: Sampling::default(),
                                shadows: Shadows::default(),
                                shots: UnsentShots::default(),
                            });
                        }
                    }
                }
                Note::Sampled(slot, sampling) => {
                    if let Some(connection) = &mut self.connections[slot] {
                        if connection.sampling.recorded && !sampling.recorded {
                            connection.reporter.interrupt_recording(put);
                        }
                        connection.sampling = sampling;
                    }
                }
                Note::Left(slot) => {
                    if let Some(mut connection) = self.connections[slot].take() {
                        connection
                            .shots
                            .send(connection.reporter.subject(), &self.shared, put);
                        connection.reporter.interrupt_recording(put);
                        self.series.leave(connection.reporter.subject());
                    }
                }
                Note::Interval(slot, shots) => {
                    let interval = intervals.next().expect("each such note has an interval");
                    if let Some(it) = &mut self.connections[slot]
                        && it.shots.add(shots, self.calendar.unix_us(interval.start))
                    {
                        it.shots.send(it.reporter.subject(), &self.shared, put);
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

    fn event(&mut self, slot: usize, event: Event) {
        let Some(Connection {
            reporter,
            sampling,
            shadows,
            ..
        }) = &mut self.connections[slot]
        else {
            return;
        };
        let put = &mut |record| self.outputs.put(record);
        reporter.follow_calendar(self.calendar);
        match &event {
            Event::Packet(packet) => {
                if sampling.shadowed {
                    shadows.packet(packet);
                }
                if !sampling.recorded {
                    return;
                }
            }
            Event::Interval(interval) => {
                self.series.count(reporter.subject(), &interval.counters);
                if sampling.shadowed {
                    for (policy, counters) in
                        shadows.score(interval, reporter.subject(), &self.options)
                    {
                        put(reporter.shadow_score(interval, policy, counters));
                    }
                }
            }
            _ => {}
        }
        reporter.handle_event(event, put);
    }

    fn tick(&mut self, tick: TickSample, duration_ms: f64) {
        let metrics = &self.shared.metrics;
        metrics.ticks.inc();
        metrics.hitches.inc_by(tick.hitch.into());
        metrics.lateness.observe(tick.lateness.ms() / 1e3);
        metrics.duration.observe(duration_ms / 1e3);
        metrics.matches.set(tick.matches.into());
        if self.health.tick(tick) {
            self.report_health();
            self.calendar.follow(Calendar::at(self.shared.clock.now()));
            let experiments = self.shared.assigner().experiments().clone();
            self.series.retire(|experiment, arm| {
                experiments
                    .experiment(experiment)
                    .is_some_and(|it| it.arm(arm).is_some())
            });
        }
    }

    fn report_health(&mut self) {
        let players = self.connections.iter().flatten().count();
        if let Some(row) = self
            .health
            .close(&self.options.name, players, self.calendar)
        {
            self.outputs.put(row.into());
        }
    }
}
