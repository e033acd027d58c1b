//! `slackline serve`: the game server, following the fleet's experiments and storing its rows.

use std::{
    io::{self, Write},
    net::{IpAddr, SocketAddr},
    num::NonZeroU16,
    path::PathBuf,
    pin::pin,
    time::Duration,
};

use slackline_fleet::{FollowOptions, Pipeline, Snapshot, blocking, follow};
use slackline_gameserver::{Options, Server};
use slackline_rows::Counts;
use slackline_telemetry::{Database, control::Store, health::Monitor};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    experiments,
    flags::{
        database::{DatabaseArgs, failure},
        delivery::{IngestArgs, SpoolArgs},
        game::{self, GameArgs},
        tls::TlsArgs,
        values,
    },
    progress::say,
    signals::{Signals, Stop},
};

/// How long the last rows wait for a destination that takes none. They then stay in the spool.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(15);
/// The same after Ctrl-C, when someone is waiting at a terminal.
const INTERRUPTED_FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// An experiment file. What is new in it is applied to the database, at start and whenever it
    /// changes. With or without one, the server follows the experiments in the database. On
    /// --ingest-url it follows this file alone, and without one the stored experiments
    #[arg(long, value_name = "FILE")]
    experiments: Option<PathBuf>,
    /// An experiment file whose defaults and promotions a new server runs until it has the stored
    /// experiments. `slackline experiment show` prints one
    #[arg(long, value_name = "FILE", env = "SLACKLINE_START_WITH")]
    start_with: Option<PathBuf>,
    /// Where /healthz, /readyz, /metrics, /experiments and /token are: a port, or HOST:PORT
    #[arg(long, value_name = "ADDRESS", visible_alias = "listen", default_value = "127.0.0.1:7400", value_parser = values::address)]
    http: SocketAddr,
    /// The game's first UDP socket; each further 256 players take the next port. Port 0 takes free
    /// ones, which clients learn from their tokens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0", value_parser = values::address)]
    udp: SocketAddr,
    /// The address that players dial, if it is not that of --udp
    #[arg(long, value_name = "IP")]
    public_ip: Option<IpAddr>,
    /// The port that players dial, if it is mapped to that of --udp. Further ones count up from it
    #[arg(long, value_name = "PORT")]
    public_port: Option<NonZeroU16>,
    /// A file with the secret that /token and /experiments then ask for. Required off loopback
    #[arg(long, value_name = "FILE", env = "SLACKLINE_SECRET_FILE")]
    secret_file: Option<PathBuf>,
    /// The server's name in rows [default: HOST:PORT]
    #[arg(long, env = "SLACKLINE_SERVER_NAME")]
    name: Option<String>,
    /// Refuse players past this many; at most 8000
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    max_players: usize,
    /// After SIGTERM, let those who are playing go on for up to this long
    #[arg(long, value_name = "N", default_value = "20", value_parser = values::seconds)]
    drain_seconds: Duration,
    /// On stopping, how long to go on trying a destination that takes no rows. Raise it where the
    /// disk goes with the server [default: 15, or 3 after Ctrl-C]
    #[arg(long, value_name = "N", value_parser = values::seconds)]
    flush_seconds: Option<Duration>,
    /// How often to look for arms that do harm; 0 leaves that to the fleet's other servers
    #[arg(long, value_name = "N", default_value = "10", value_parser = values::seconds)]
    guardrail_seconds: Duration,
    /// Stop after this long
    #[arg(long, value_name = "N", value_parser = values::seconds)]
    seconds: Option<Duration>,
    #[command(flatten)]
    tls: TlsArgs,
    #[command(flatten)]
    game: GameArgs,
    #[command(flatten, next_help_heading = "Where rows go")]
    database: DatabaseArgs,
    #[command(flatten)]
    ingest: IngestArgs,
    #[command(flatten)]
    spool: SpoolArgs,
}

impl Args {
    fn options(&self) -> anyhow::Result<Options> {
        let file = self
            .experiments
            .as_deref()
            .map(experiments::read)
            .transpose()?;
        self.game.over(
            &file.unwrap_or_default(),
            Options {
                name: (self.name.clone()).unwrap_or_else(|| default_name(self.http.port())),
                http: self.http,
                udp: self.udp,
                public_ip: self.public_ip,
                public_port: self.public_port,
                security: self.tls.security()?,
                secret: values::secret(self.secret_file.as_deref())?,
                max_players: self.max_players,
                ..Options::default()
            },
        )
    }

    pub async fn run(self) -> anyhow::Result<()> {
        let mut signals = Signals::catch()?;
        let options = self.options()?;
        let ingest = self.ingest.client(&self.tls.cleartext)?;
        let folder = self.database.folder()?;
        let start_with = self
            .start_with
            .as_deref()
            .map(experiments::read)
            .transpose()?;
        let with_file = FollowOptions {
            start_with: start_with.clone(),
            ..FollowOptions::new(&folder, self.experiments.clone())
        };
        if let Some(client) = ingest {
            // First, so that another destination's data folder is refused before anything changes.
            let pipeline = self.spool.start(&self.database, client.clone())?;
            let experiments = match &self.experiments {
                None => follow(
                    Some(client.source(&options.name)),
                    FollowOptions {
                        start_with,
                        ..FollowOptions::for_ingest(&folder)
                    },
                ),
                Some(file) => {
                    say!(
                        "This server follows only {}. Leave out --experiments, and it follows the \
                         stored experiments with their ramps, pauses and guardrails.",
                        file.display()
                    );
                    follow(None, with_file)
                }
            };
            let experiments = experiments.await.map_err(failure)?;
            return self
                .serve(options, experiments, pipeline, None, &mut signals)
                .await;
        }

        let database = signals.allow(self.database.open_lazily()).await?;
        let store = Store::new(database.pool().clone());
        let monitor = Monitor::new(database.pool().clone());
        monitor.register(&options.registry)?;
        let serve = async {
            let pipeline = self.spool.start(&self.database, database.destination())?;
            let experiments = follow(Some(store.source(&options.name)), with_file);
            let experiments = experiments.await.map_err(failure)?;
            self.serve(
                options,
                experiments,
                pipeline,
                Some(&database),
                &mut signals,
            )
            .await
        };
        let result = tokio::select! {
            result = serve => result,
            () = monitor.run() => Ok(()),
            () = store.watch_guardrails(self.guardrail_seconds) => Ok(()),
        };
        database.close().await;
        result
    }

    async fn serve(
        &self,
        options: Options,
        experiments: watch::Receiver<Snapshot>,
        pipeline: Pipeline,
        database: Option<&Database>,
        signals: &mut Signals,
    ) -> anyhow::Result<()> {
        let (name, security) = (options.name.clone(), options.security.clone());
        let config = experiments.borrow().config.clone();
        let server = game::start(options, config, &pipeline).await?;
        let udp: Vec<_> = server
            .udp_addresses()
            .iter()
            .map(ToString::to_string)
            .collect();
        say!(
            "{name} is at {} and plays on UDP {}",
            security.url(server.http_address()),
            udp.join(", ")
        );

        let (mut ended, mut stop) = (Ok(()), None);
        tokio::select! {
            signal = self.until_done(&server, signals) => stop = signal,
            () = experiments::follow(&server, experiments, database, None) => {}
            failure = game::failure(&server) => ended = Err(failure),
        }
        server.stop().await;
        let counts = self.flush(pipeline, stop, signals).await;
        if counts.waiting > 0 {
            say!(
                "The rows that are waiting stay in the spool, and the next start sends them. If this disk goes with the server, they are lost: give a second --ingest-url, or more --flush-seconds."
            );
        }
        ended?;
        Ok(writeln!(io::stdout(), "{}", game::in_words(counts))?)
    }

    /// Returns at `--seconds`, at Ctrl-C, or once the players have left after a SIGTERM. Gives the
    /// signal, if there was one.
    async fn until_done(&self, server: &Server, signals: &mut Signals) -> Option<Stop> {
        let stop = timeout(self.seconds.unwrap_or(Duration::MAX), signals.next()).await;
        if stop != Ok(Stop::Terminate) {
            return stop.ok();
        }
        server.drain();
        let seconds = self.drain_seconds.as_secs_f64();
        say!(
            "Draining: {} players may play on for up to {seconds} s.",
            server.players()
        );
        let emptied = async {
            while server.players() > 0 {
                sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::select! {
            _ = timeout(self.drain_seconds, emptied) => Some(Stop::Terminate),
            signal = signals.next() => Some(signal),
        }
    }

    /// Delivers the last rows. Another signal ends the wait.
    async fn flush(&self, pipeline: Pipeline, stop: Option<Stop>, signals: &mut Signals) -> Counts {
        let timeout = self.flush_seconds.unwrap_or(match stop {
            Some(Stop::Interrupt) => INTERRUPTED_FLUSH_TIMEOUT,
            _ => FLUSH_TIMEOUT,
        });
        let interrupt = CancellationToken::new();
        let interrupted = interrupt.clone();
        let finish = move || pipeline.finish_unless(timeout, || interrupted.is_cancelled());
        let mut finish = pin!(blocking(finish));
        tokio::select! {
            counts = &mut finish => return counts,
            _ = signals.next() => interrupt.cancel(),
        }
        finish.await
    }
}

/// The same after a restart, and different for each server of a fleet.
fn default_name(port: u16) -> String {
    let host = ["/proc/sys/kernel/hostname", "/etc/hostname"]
        .iter()
        .find_map(|path| std::fs::read_to_string(path).ok());
    let host: String = host
        .as_deref()
        .unwrap_or("server")
        .chars()
        .filter(char::is_ascii_graphic)
        .take(48)
        .collect();
    match port {
        0 => format!("{host}-{}", std::process::id()),
        port => format!("{host}:{port}"),
    }
}
