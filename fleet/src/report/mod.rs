//! Turns what a server's ticks and sessions report into rows, metrics, recordings and shadow scores.

mod files;
mod sampler;
mod series;
mod shadow;

use std::sync::Arc;

use prometheus::Registry;
use slackline_experiments::Config;
use slackline_rows::{Record, Sink, Subject};
use slackline_session::{Event, Policies};
use slackline_throttle::PolicySpec;

pub use self::{
    files::RecordingFolder,
    sampler::{Sampler, Sampling},
    series::{TICK_BUCKETS, register},
};
use self::{series::Series, shadow::Shadows};
use crate::{Calendar, ClientKind, Health, Reporter, ServerInfo, TickSample};

/// Where finished records go.
struct Outputs {
    sink: Option<Arc<dyn Sink>>,
    folder: Option<RecordingFolder>,
    health: Health,
}

impl Outputs {
    /// The sink counts what it has no room for.
    fn put(&mut self, record: Record) {
        if let (Record::Recording(chunk), Some(folder)) = (&record, &mut self.folder) {
            folder.write(chunk.clone());
        }
        self.health.note_record(&record);
        if let Some(sink) = &self.sink {
            sink.offer(record);
        }
    }
}

/// What a [`ServerReporter`] knows of one connection.
pub struct PlayerReport {
    reporter: Reporter,
    sampling: Sampling,
    shadows: Shadows,
}

impl PlayerReport {
    /// The labels that rows now get.
    pub fn subject(&self) -> &Arc<Subject> {
        self.reporter.subject()
    }
}

/// Reports on one server and its players. It allocates and runs replays, so keep it off the tick.
/// [`Server`](crate::Server) runs one on a thread of its own.
pub struct ServerReporter {
    server: ServerInfo,
    shadows: Vec<PolicySpec>,
    outputs: Outputs,
    series: Series,
    players: usize,
}

impl ServerReporter {
    /// Records go to `sink`, and recordings to `folder` too.
    ///
    /// # Errors
    /// If `registry` has a server's series already.
    pub fn new(
        server: ServerInfo,
        shadows: Vec<PolicySpec>,
        registry: &Registry,
        sink: Option<Arc<dyn Sink>>,
        folder: Option<RecordingFolder>,
    ) -> prometheus::Result<Self> {
        Ok(Self {
            server,
            shadows,
            outputs: Outputs {
                sink,
                folder,
                health: Health::default(),
            },
            series: Series::new(registry)?,
            players: 0,
        })
    }

    /// Adds a connection that runs under `policies`, and is not sampled yet.
    pub fn join(
        &mut self,
        client: ClientKind,
        policies: &Policies,
        subject: Arc<Subject>,
        calendar: Calendar,
    ) -> PlayerReport {
        let mut player = PlayerReport {
            reporter: Reporter::new(subject, calendar).with_fixed_rows(self.server.has_fixed_rows),
            sampling: Sampling::default(),
            shadows: Shadows::new(client),
        };
        self.players += 1;
        self.enter(&mut player, policies);
        player
    }

    /// Gives later rows other labels. Call it after the events of the change of policies.
    pub fn relabel(
        &mut self,
        player: &mut PlayerReport,
        policies: &Policies,
        subject: Arc<Subject>,
    ) {
        self.series.leave(player.subject());
        let put = &mut |record| self.outputs.put(record);
        player.reporter.relabel(subject, put);
        self.enter(player, policies);
    }

    fn enter(&mut self, player: &mut PlayerReport, policies: &Policies) {
        self.outputs.health.player(player.subject());
        self.series.enter(player.subject());
        let timing = self.server.timing;
        player.shadows.configure(&self.shadows, policies, timing);
    }

    /// Starts or stops the connection's recording and its shadows.
    pub fn sample(&mut self, player: &mut PlayerReport, sampling: Sampling) {
        if player.sampling.recorded && !sampling.recorded {
            let put = &mut |record| self.outputs.put(record);
            player.reporter.interrupt_recording(put);
        }
        player.sampling = sampling;
    }

    /// Takes the next event of the player's session. `calendar` dates that session's clock.
    pub fn event(&mut self, player: &mut PlayerReport, event: Event, calendar: Calendar) {
        let PlayerReport {
            reporter,
            sampling,
            shadows,
        } = player;
        self.outputs.health.note_event(&event);
        let put = &mut |record| self.outputs.put(record);
        reporter.follow_calendar(calendar);
        match &event {
            Event::Packet(packet) if sampling.shadowed => shadows.packet(packet),
            Event::Interval(interval) => {
                self.series.count(reporter.subject(), &interval.counters);
                for (policy, counters) in shadows.score(interval) {
                    put(reporter.shadow_score(interval, policy, counters));
                }
            }
            _ => {}
        }
        if sampling.recorded || !matches!(event, Event::Packet(_) | Event::Tick(_)) {
            reporter.handle_event(event, put);
        }
    }

    /// Removes a connection, after its last event.
    pub fn leave(&mut self, player: PlayerReport) {
        self.series.leave(player.subject());
        player
            .reporter
            .finish(&mut |record| self.outputs.put(record));
        self.players -= 1;
    }

    /// Counts a tick, and says whether it is time to [`report_health`](Self::report_health).
    pub fn tick(&mut self, tick: TickSample) -> bool {
        self.series.tick(tick);
        self.outputs.health.tick(tick)
    }

    /// Sums up the ticks since the last call, if there were any. `calendar` dates their clock.
    pub fn report_health(&mut self, calendar: Calendar) {
        let row = self
            .outputs
            .health
            .close(&self.server.name, self.players, calendar);
        row.into_iter().for_each(|row| self.outputs.put(row.into()));
    }

    /// Removes the series of arms that have no players and are not in `experiments`.
    pub fn retire_series(&mut self, experiments: &Config) {
        self.series.retire(|experiment, arm| {
            let experiment = experiments.experiment(experiment);
            experiment.is_some_and(|it| it.arm(arm).is_some())
        });
    }

    /// Reports the last ticks, and waits until the recordings are on disk.
    pub fn finish(mut self, calendar: Calendar) {
        let row = self
            .outputs
            .health
            .finish(&self.server.name, self.players, calendar);
        row.into_iter().for_each(|row| self.outputs.put(row.into()));
        if let Some(folder) = self.outputs.folder {
            folder.finish();
        }
    }
}
