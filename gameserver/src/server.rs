//! A running server: its threads, and the handle that changes and stops them.

use std::{
    io,
    net::SocketAddr,
    os::unix::net::UnixStream,
    sync::{Arc, atomic::Ordering::Relaxed, mpsc::sync_channel},
    thread::{self, JoinHandle},
};

use slackline_experiments::Config;
use slackline_fleet::{Assigner, ServerInfo};
use slackline_http::Listener;
use slackline_rows::Sink;
use tokio::net::TcpListener;

use crate::{
    Options, StartError,
    http::Routes,
    net::{Admission, Clients, NetworkThread, Outbound, Sockets, Tokens},
    relay::relay,
    reporting::ReporterThread,
    shared::Shared,
    tick::{Notes, Players, Ticker},
};

/// Packets per slot that can wait for the tick: half a second at 60 a second.
const QUEUE_PER_SLOT: usize = 32;
const QUEUE_SPARE: usize = 4_096;
/// Slots beyond `max_players`, so that a full server still takes a player whose address changed.
const SPARE_SLOTS: usize = 4;

/// A running game server. [`stop`](Self::stop) ends it and waits for its last rows; dropping it
/// ends it without waiting.
pub struct Server {
    info: ServerInfo,
    shared: Arc<Shared>,
    admission: Arc<Admission>,
    threads: Vec<JoinHandle<()>>,
    routes: Option<tokio::task::JoinHandle<()>>,
    http: SocketAddr,
    udp: Vec<SocketAddr>,
}

impl Server {
    /// Binds the sockets and starts the game. The HTTP routes run on the caller's tokio runtime.
    /// Every record goes to `sink`, from a thread that the tick never waits for.
    ///
    /// # Errors
    /// If an option is out of range, or an address cannot be bound.
    pub async fn start(
        options: Options,
        experiments: impl Into<Arc<Config>>,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, StartError> {
        options.check()?;
        let taken = |cause| StartError::Bind {
            flag: "--http",
            address: options.http,
            cause,
        };
        let listener = TcpListener::bind(options.http).await.map_err(taken)?;
        let sockets = Sockets::bind(&options)?;
        let (udp, slots) = (sockets.addresses()?, options.max_players + SPARE_SLOTS);
        let tokens = Arc::new(Tokens::new(options.public_addresses(&udp)));

        let info = options.info();
        let shared = Arc::new(Shared::new(
            &options,
            Assigner::new(info.clone(), experiments),
        )?);
        let admission = Arc::new(Admission::new(options.max_players));
        let (to_tick, inbound) = sync_channel(QUEUE_PER_SLOT * slots + QUEUE_SPARE);
        let (packets, to_send) = relay(|| Outbound::for_slots(slots));
        let (notes, to_write) = relay(|| Notes::for_slots(slots));
        let (waker, woken) = UnixStream::pair()?;
        waker.set_nonblocking(true)?;
        woken.set_nonblocking(true)?;

        let seed = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let now = shared.clock.now();
        let players = Players::new(
            &options,
            shared.assigner(),
            slots,
            seed,
            now,
            (packets, notes),
        )?;
        let interval = options.game.timing.tick.get();
        let clients = Clients::new(
            slots,
            sockets,
            tokens.clone(),
            admission.clone(),
            shared.metrics.clone(),
            to_tick,
        );
        let network = NetworkThread::new(clients, shared.clock);
        let ticker = Ticker::new(players, options.game.timing, inbound, shared.clone());
        let reporter = ReporterThread::new(&options, slots, shared.clone(), sink)?;

        let (http, secret) = (listener.local_addr()?, options.secret);
        let listener = Listener {
            socket: listener,
            security: options.security,
        };
        let routes = Routes {
            name: options.name,
            shared: shared.clone(),
            admission: admission.clone(),
            tokens,
            secret,
        };
        let mut server = Self {
            info,
            shared,
            admission,
            threads: Vec::new(),
            routes: None,
            http,
            udp,
        };
        server.spawn("network", move || network.run(interval, to_send, woken))?;
        server.spawn("tick", move || ticker.run(waker))?;
        server.spawn("reporter", move || reporter.run(&to_write))?;
        server.routes = Some(tokio::spawn(routes.serve(listener)));
        Ok(server)
    }

    fn spawn(&mut self, name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        self.threads
            .push(thread::Builder::new().name(name.to_owned()).spawn(work)?);
        Ok(())
    }

    /// Where the HTTP routes are.
    pub fn http_address(&self) -> SocketAddr {
        self.http
    }

    /// The addresses that the UDP sockets are bound to.
    pub fn udp_addresses(&self) -> &[SocketAddr] {
        &self.udp
    }

    /// How many players are connected.
    pub fn players(&self) -> usize {
        self.admission.players()
    }

    /// False if one of its threads has failed, after which it should be stopped.
    pub fn is_running(&self) -> bool {
        !self.threads.iter().any(JoinHandle::is_finished)
    }

    /// Follows `experiments` from now on, and also records the players whose id `is_recorded`.
    ///
    /// Nobody is disconnected: a player whose arm changes gets a new row, and their clock slews to
    /// the new policy's target.
    pub fn set_experiments(
        &self,
        experiments: impl Into<Arc<Config>>,
        is_recorded: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) {
        let assigner = Assigner::new(self.info.clone(), experiments);
        self.shared.set_assigner(assigner.recording(is_recorded));
    }

    /// Takes no more players, and says so at `/readyz`. Those who are here play on.
    pub fn drain(&self) {
        self.admission.drain();
        self.shared.metrics.draining.set(1);
    }

    /// Disconnects everyone, and returns once their last rows are with the sink.
    pub async fn stop(mut self) {
        self.drain();
        self.shared.is_stopping.store(true, Relaxed);
        let threads = std::mem::take(&mut self.threads);
        let join = move || threads.into_iter().for_each(|thread| drop(thread.join()));
        let _ = tokio::task::spawn_blocking(join).await;
        if let Some(routes) = self.routes.take() {
            routes.abort();
            let _ = routes.await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.drain();
        self.shared.is_stopping.store(true, Relaxed);
        self.routes.iter().for_each(tokio::task::JoinHandle::abort);
    }
}
