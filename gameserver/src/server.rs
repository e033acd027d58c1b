//! A running server: its threads, and the handle that changes and stops them.

use std::{
    io,
    net::SocketAddr,
    os::unix::net::UnixStream,
    sync::{
        Arc, PoisonError, RwLock,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
        mpsc::sync_channel,
    },
    thread::{self, JoinHandle},
};

use slackline_rows::Sink;
use slackline_throttle::ServerTime;
use tokio::net::TcpListener;

use crate::{
    Options, Rules, StartError,
    clock::Clock,
    http::Routes,
    metrics::Metrics,
    net::{Issuer, Outbound, Pump, Roster, Sockets},
    relay::relay,
    scribe::Scribe,
    tick::{Notes, Table, Ticker},
};

/// Packets per slot that can wait for the tick: half a second at 60 a second.
const QUEUE_PER_SLOT: usize = 32;
const QUEUE_SPARE: usize = 4_096;

/// What all of a server's threads see.
pub(crate) struct Shared {
    pub(crate) name: String,
    pub(crate) clock: Clock,
    pub(crate) metrics: Arc<Metrics>,
    rules: RwLock<Arc<Rules>>,
    last_tick: AtomicI64,
    stopping: AtomicBool,
}

impl Shared {
    pub(crate) fn new(options: &Options, rules: Rules) -> Result<Self, StartError> {
        Ok(Self {
            name: options.name.clone(),
            clock: Clock::start(),
            metrics: Arc::new(Metrics::new(&options.registry)?),
            rules: RwLock::new(Arc::new(rules)),
            last_tick: AtomicI64::new(0),
            stopping: AtomicBool::new(false),
        })
    }

    pub(crate) fn rules(&self) -> Arc<Rules> {
        self.rules
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// For the tick, which asks again 16 ms later instead of waiting.
    pub(crate) fn rules_if_free(&self) -> Option<Arc<Rules>> {
        self.rules.try_read().ok().map(|rules| rules.clone())
    }

    pub(crate) fn set_rules(&self, rules: Rules) {
        *self.rules.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(rules);
    }

    pub(crate) fn ticked(&self, at: ServerTime) {
        self.last_tick.store(at.get(), Relaxed);
    }

    /// In microseconds.
    pub(crate) fn since_last_tick(&self) -> i64 {
        self.clock.micros() - self.last_tick.load(Relaxed)
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }
}

/// A running game server. [`stop`](Self::stop) ends it and waits for its last rows; dropping it
/// ends it without waiting.
pub struct Server {
    shared: Arc<Shared>,
    roster: Arc<Roster>,
    threads: Vec<JoinHandle<()>>,
    routes: Option<tokio::task::JoinHandle<()>>,
    http: SocketAddr,
    udp: Vec<SocketAddr>,
}

impl Server {
    /// Binds the sockets and starts the game. The HTTP routes run on the caller's tokio runtime.
    /// Every record goes to `sink`, from a thread that the tick never waits for.
    pub async fn start(
        options: Options,
        rules: Rules,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, StartError> {
        options.check()?;
        let taken = |cause| StartError::Bind {
            flag: "--http",
            address: options.http,
            cause,
        };
        let listener = TcpListener::bind(options.http).await.map_err(taken)?;
        // Only this process issues tokens, so the key never leaves it.
        let key = netcode::generate_key();
        let sockets = Sockets::bind(options.udp, options.max_players, &key)?;
        let (udp, slots) = (sockets.addresses(), sockets.slots());

        let shared = Arc::new(Shared::new(&options, rules)?);
        let roster = Arc::new(Roster::new(options.max_players));
        let (to_tick, inbound) = sync_channel(QUEUE_PER_SLOT * slots + QUEUE_SPARE);
        let (packets, to_send) = relay(|| Outbound::for_slots(slots));
        let (notes, to_write) = relay(|| Notes::for_slots(slots));
        let (bell, heard_bell) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        heard_bell.set_nonblocking(true)?;

        let seed = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let now = shared.clock.now();
        let table = Table::new(&options, shared.rules(), slots, seed, now, (packets, notes))?;
        let interval = table.interval.get();
        let pump = Pump::new(
            sockets,
            shared.clock,
            roster.clone(),
            shared.metrics.clone(),
            to_tick,
        );
        let ticker = Ticker::new(table, inbound, shared.clone());
        let scribe = Scribe::new(&options, slots, shared.clone(), sink)?;

        let issuer = Issuer::new(
            key,
            udp.clone(),
            options.public_ip.unwrap_or(options.udp.ip()),
        );
        let (http, secret) = (listener.local_addr()?, options.secret);
        let routes = Routes {
            shared: shared.clone(),
            roster: roster.clone(),
            issuer,
            secret,
        };
        let mut server = Self {
            shared,
            roster,
            threads: Vec::new(),
            routes: None,
            http,
            udp,
        };
        server.spawn("network", move || pump.run(interval, to_send, heard_bell))?;
        server.spawn("tick", move || ticker.run(bell))?;
        server.spawn("scribe", move || scribe.run(&to_write))?;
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
        self.roster.players()
    }

    /// False if one of its threads has failed, after which it should be stopped.
    pub fn is_running(&self) -> bool {
        !self.threads.iter().any(JoinHandle::is_finished)
    }

    /// Follows `rules` from now on. Nobody is disconnected: a player whose arm changes gets a new
    /// row, and their clock slews to the new policy's target.
    pub fn set_rules(&self, rules: Rules) {
        self.shared.set_rules(rules);
    }

    /// Takes no more players, and says so at `/readyz`. Those who are here play on.
    pub fn drain(&self) {
        self.roster.drain();
        self.shared.metrics.draining.set(1);
    }

    /// Disconnects everyone, and returns once their last rows are with the sink.
    pub async fn stop(mut self) {
        self.drain();
        self.shared.stopping.store(true, Relaxed);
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
        self.shared.stopping.store(true, Relaxed);
        self.routes.iter().for_each(tokio::task::JoinHandle::abort);
    }
}
