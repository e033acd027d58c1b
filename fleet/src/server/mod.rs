//! A game server's place in the fleet: its experiments, its telemetry and their threads.
//!
//! ```text
//! tick: session ─ events → PlayerHandle → reporter thread → pipeline → ingest service
//!               ← policies ─────────────────┘   ↑ experiments ← follower thread ←┘
//! ```
//!
//! The tick touches only the player's own memory and wait-free rings. Whatever must be built or
//! freed for it is built and freed on the reporter thread.

mod handle;
mod observed;
mod shared;
mod thread;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;
use prometheus::{Registry, TextEncoder};
use rtrb::{Producer, RingBuffer};
use slackline_rows::{Counts, Outcome, Record};
use slackline_session::{Config, Micros, Response, ServerTime};

pub use self::{
    handle::{Joined, PlayerHandle, Session},
    observed::ObservedPlayer,
};
use self::{
    shared::Shared,
    thread::{Member, ReporterThread},
};
use crate::{
    Client, ClientKind, Error, FollowerThread, Limits, PathContext, Pipeline, Player,
    RecordingFolder, Sampler, ServerInfo, ServerReporter, Source, TickSample, calendar_at,
};

/// How many ticks can wait for the reporter thread: a second of the fastest.
const MAX_WAITING_TICKS: usize = 1024;

/// How a [`Server`] is set up.
#[derive(Clone, Debug)]
pub struct ServerOptions {
    /// Its name, its default policy, and whether its clients have a world clock.
    pub info: ServerInfo,
    /// The settings of its sessions. Their timing replaces that of `info`.
    pub config: Config,
    /// Which connections are recorded, and which run shadow policies.
    pub sampler: Sampler,
    /// A folder that gets each recording as a file, besides the pipeline.
    pub record_dir: Option<PathBuf>,
    /// The most bytes of recordings in that folder: 1 GiB.
    pub record_limit: u64,
    /// Where metrics are registered.
    pub registry: Registry,
}

impl ServerOptions {
    /// For a server that records nobody. `name` must be unique in the fleet.
    pub fn new(name: impl Into<String>, config: Config) -> Self {
        Self {
            info: ServerInfo::new(name, config.timing()),
            config,
            sampler: Sampler::default(),
            record_dir: None,
            record_limit: 1 << 30,
            registry: Registry::new(),
        }
    }
}

/// How a [`Server`] is doing.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    /// The version of the experiments: the source's, or the count of those set. 0 is none.
    pub version: i64,
    /// Players who have joined and not left, as of some 20 ms ago.
    pub players: u64,
    /// Where the rows are.
    pub rows: Counts,
}

impl Status {
    fn new(shared: &Shared, rows: Option<Counts>) -> Self {
        Self {
            version: shared.version.load(Relaxed),
            players: shared.players.load(Relaxed),
            rows: rows.unwrap_or_default(),
        }
    }
}

/// Assigns a game's players and reports on them, on threads of its own. One serves a whole
/// process, whatever its matches and threads. [`ObservedPlayer`] has an example.
pub struct Server {
    shared: Arc<Shared>,
    sampler: Sampler,
    registry: Registry,
    /// Before the pipeline, so that its last rows are in that when it is dropped.
    reporter: ReporterThread,
    ticks: Mutex<Producer<TickSample>>,
    pipeline: Option<Pipeline>,
    follower: Option<FollowerThread>,
}

impl Server {
    /// Starts a server that sends its rows to the ingest service and follows its experiments. Rows
    /// wait in `data_folder` while the service is down. This blocks for up to three seconds.
    ///
    /// # Errors
    /// As [`start`](Self::start), and if the folder cannot be used.
    pub fn connect(
        options: ServerOptions,
        ingest: Client,
        data_folder: &Path,
    ) -> Result<Self, Error> {
        let source = ingest.source(&options.info.name);
        let pipeline = Pipeline::start(&data_folder.join("spool"), ingest, Limits::default())?;
        let mut server = Self::start(options, Some(pipeline))?;
        server.follow(source, data_folder)?;
        Ok(server)
    }

    /// Starts a server with no experiments. Without a `pipeline` it keeps no rows.
    ///
    /// # Errors
    /// If the sampler is out of range, the folder for recordings cannot be used, the registry has
    /// a server's series already, or no thread starts.
    pub fn start(mut options: ServerOptions, pipeline: Option<Pipeline>) -> Result<Self, Error> {
        let names = ["record_share", "shadow_share", "shadows"];
        if let Some(problem) = options.sampler.problem(names) {
            return Err(Error::Invalid(problem));
        }
        options.info.timing = options.config.timing();
        let folder = options.record_dir.as_deref().map(|path| {
            RecordingFolder::start(path, options.record_limit).at("keep recordings in", path)
        });
        let reporter = ServerReporter::new(
            options.info.clone(),
            options.sampler.shadows.clone(),
            &options.registry,
            pipeline.as_ref().map(Pipeline::sink),
            folder.transpose()?,
        )?;
        if let Some(pipeline) = &pipeline {
            pipeline.register(&options.registry)?;
        }
        let shared = Arc::new(Shared::new(options.info, options.config));
        let (ticks, read_ticks) = RingBuffer::new(MAX_WAITING_TICKS);
        let reporter = ReporterThread::start(shared.clone(), reporter, read_ticks);
        Ok(Self {
            shared,
            sampler: options.sampler,
            registry: options.registry,
            reporter: reporter.map_err(Error::System)?,
            ticks: Mutex::new(ticks),
            pipeline,
            follower: None,
        })
    }

    /// Follows the experiments of `source`. If that does not answer within three seconds, the
    /// server starts with the last good ones from `data_folder`.
    ///
    /// # Errors
    /// If no thread starts.
    pub fn follow(&mut self, source: Box<dyn Source>, data_folder: &Path) -> Result<(), Error> {
        let shared = self.shared.clone();
        self.follower = Some(FollowerThread::start(source, data_folder, move |new| {
            shared.set_experiments(new.config, Some(new.version));
        })?);
        Ok(())
    }

    /// Replaces the experiments of a server that follows none. Players move soon after.
    pub fn set_experiments(&self, experiments: impl Into<Arc<slackline_experiments::Config>>) {
        self.shared.set_experiments(experiments.into(), None);
    }

    /// Assigns a player whose client has the session's other half. `now` is on the clock of the
    /// session. This allocates.
    ///
    /// # Errors
    /// If the system gives no random number.
    pub fn join(&self, player: Player, match_id: &str, now: ServerTime) -> Result<Joined, Error> {
        self.add(ClientKind::Embedded, player, match_id, now)
    }

    /// Assigns a player whose client is the game's own. With the client's `response` to hints, an
    /// arm may steer it. Without one it runs under the policy `game`, and is in no experiment that
    /// would steer. The quantum must be the game's tick. This allocates.
    ///
    /// # Errors
    /// If the system gives no random number.
    pub fn observe(
        &self,
        player: Player,
        match_id: &str,
        response: Option<Response>,
        now: ServerTime,
    ) -> Result<ObservedPlayer, Error> {
        let joined = self.add(ClientKind::Own(response), player, match_id, now)?;
        Ok(ObservedPlayer::new(self.config(), response, joined, now))
    }

    fn add(
        &self,
        client: ClientKind,
        player: Player,
        match_id: &str,
        now: ServerTime,
    ) -> Result<Joined, Error> {
        let random =
            getrandom::u64().map_err(|it| Error::System(std::io::Error::other(it.to_string())))?;
        // Below 2^53, so that it survives a JSON reader that knows only floats.
        let session = random >> 11;
        let sample_key = session as f64 / (1_u64 << 53) as f64;
        let mut sampling = self.sampler.sample(&player.id, sample_key);
        let assigner = self.shared.assigner();
        sampling.recorded |= assigner.records(&player.id);
        let (policies, subject) = assigner.assign_to(client, &player, match_id, session);
        let subject = Arc::new(subject);
        let (handle, rings) = PlayerHandle::new(subject.clone(), sampling);
        self.reporter.add(Member {
            player,
            client,
            sampling,
            calendar: calendar_at(now),
            assigner,
            policies: policies.clone(),
            subject,
            is_changing: false,
            rings,
        });
        Ok(Joined {
            policies,
            needs_packets: sampling.needs_packets(),
            handle,
        })
    }

    /// Reports one tick for the Fleet page: how late it began, and the matches that run. It is safe
    /// on the tick. Of two threads that report in the same instant, one is not counted.
    pub fn note_tick(&self, lateness: Micros, matches: u32) {
        if let Some(mut ticks) = self.ticks.try_lock() {
            let _ = ticks.push(TickSample {
                at: self.shared.uptime(),
                lateness,
                hitch: self.shared.config.is_hitch(lateness),
                matches,
            });
        }
    }

    /// The settings of its sessions.
    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// How the server is doing. It is safe on the tick.
    pub fn status(&self) -> Status {
        let rows = self.pipeline.as_ref().map(Pipeline::counts);
        Status::new(&self.shared, rows)
    }

    /// As [`Pipeline::send_outcome`]. With no pipeline the outcome is checked and then dropped, as
    /// rows are.
    ///
    /// # Errors
    /// If the database would refuse it, or the queue is full.
    pub fn send_outcome(&self, outcome: Outcome) -> Result<(), Error> {
        match &self.pipeline {
            Some(pipeline) => pipeline.send_outcome(outcome),
            None => (Record::Outcome(outcome).repair().map(drop))
                .map_err(|why| Error::Invalid(why.to_string())),
        }
    }

    /// All that is in the registry, in Prometheus's text format.
    ///
    /// # Errors
    /// If a collector of the game's own gives a series with no name or no value.
    pub fn metrics(&self) -> Result<String, Error> {
        Ok(TextEncoder::new().encode_to_string(&self.registry.gather())?)
    }

    /// Delivers the last rows, and gives up once `patience` passes with no progress; what then waits
    /// is in the spool. Let players leave first: one who has not makes no more rows.
    ///
    /// A server that is merely dropped leaves its last rows in the spool.
    pub fn stop(self, patience: Duration) -> Status {
        drop(self.reporter);
        let rows = self.pipeline.map(|it| it.finish(patience));
        Status::new(&self.shared, rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_is_dropped_leaves_its_last_row_in_the_spool() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", silent.local_addr().unwrap());
        let folder = tempfile::tempdir().unwrap();
        let pipeline = || {
            let ingest = Client::new(&url, "0123456789abcdef", None).unwrap();
            Pipeline::start(folder.path(), ingest, Limits::default()).unwrap()
        };
        let server =
            Server::start(ServerOptions::new("s", Config::default()), Some(pipeline())).unwrap();
        let mut player = server
            .observe(Player::new("ann"), "", None, ServerTime::ZERO)
            .unwrap();
        player.input(ServerTime::new(6_000), 1, Micros::millis(10));
        drop((player, server));
        assert_eq!(pipeline().recovered(), 1);
    }
}
