//! Serves HTTP within limits on connections, waiting and rates. Every listener of ours uses it.
//!
//! A peer that sends nothing, sends slowly or has no secret cannot keep out one that behaves, even
//! from the same address, as it is behind a proxy. `/healthz` and `/readyz` are never refused.

mod gate;
mod health;
mod rates;
mod turn;

use std::{
    collections::HashMap,
    io::ErrorKind,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::Router;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustix::process::{Resource, getrlimit};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, Id, JoinError, JoinSet},
    time::{MissedTickBehavior, interval, sleep},
};
use tokio_util::sync::CancellationToken;

pub use crate::health::Health;
use crate::{gate::Gate, turn::Turn};

/// The most in a request's line and headers.
const MAX_HEAD_BYTES: usize = 64 << 10;
const SWEEP: Duration = Duration::from_millis(500);
/// The least time between two warnings.
const QUIET: Duration = Duration::from_secs(60);

/// What one listener allows. Start from `default()` and set fields.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Open connections: 512, and never more than half of the files that the process may open. One
    /// more closes the one that has kept us waiting longest. Half of them may have a request being
    /// worked on.
    pub connections: usize,
    /// How long a peer may take over a body, or to read an answer and send the next headers: 75 s,
    /// so that a load balancer, which usually keeps an idle connection for 60 s, closes it first.
    pub patience: Duration,
    /// Requests a second from one address: 5,000. Two seconds' worth may come at once.
    pub requests: u32,
    /// The same for those with a wrong secret or route, which are counted apart: 50.
    pub mistakes: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 512,
            patience: Duration::from_secs(75),
            requests: 5_000,
            mistakes: 50,
        }
    }
}

/// Serves `router` until `stop` is cancelled and the requests under way are answered. Dropping the
/// future closes every connection.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    mut limits: Limits,
    stop: CancellationToken,
) {
    if let Some(files) = getrlimit(Resource::Nofile).current {
        limits.connections = limits.connections.min((files / 2) as usize);
    }
    let mut open = Connections {
        gate: Arc::new(Gate::new(router, limits)),
        tasks: JoinSet::new(),
        turns: HashMap::new(),
        limits,
        stop: stop.clone(),
        warned: None,
    };
    let mut sweep = interval(SWEEP);
    sweep.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => open.admit(stream, peer).await,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // The process is out of files or memory.
                Err(_) if open.make_room().await => {}
                Err(_) => sleep(SWEEP).await,
            },
            Some(ended) = open.tasks.join_next_with_id() => open.forget(ended),
            _ = sweep.tick() => open.sweep(),
            () = stop.cancelled() => break,
        }
    }
    drop(listener);
    while !open.tasks.is_empty() {
        tokio::select! {
            Some(ended) = open.tasks.join_next_with_id() => open.forget(ended),
            _ = sweep.tick() => open.sweep(),
        }
    }
}

struct Connections {
    gate: Arc<Gate>,
    tasks: JoinSet<()>,
    turns: HashMap<Id, (Arc<Turn>, AbortHandle)>,
    limits: Limits,
    stop: CancellationToken,
    warned: Option<Instant>,
}

impl Connections {
    async fn admit(&mut self, stream: TcpStream, peer: SocketAddr) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        if self.tasks.len() >= self.limits.connections && !self.make_room().await {
            return;
        }
        let (gate, stop) = (self.gate.clone(), self.stop.clone());
        let turn = Arc::new(gate.turn());
        let own = turn.clone();
        let service =
            service_fn(move |request| gate.clone().answer(peer.ip(), own.clone(), request));
        let task = self.tasks.spawn(async move {
            let connection = http1::Builder::new()
                .max_buf_size(MAX_HEAD_BYTES)
                .header_read_timeout(None)
                .serve_connection(TokioIo::new(stream), service);
            let mut connection = std::pin::pin!(connection);
            if stop.run_until_cancelled(&mut connection).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
        self.turns.insert(task.id(), (turn, task));
    }

    /// Closes the connection that has kept us waiting longest, if any is keeping us waiting.
    async fn make_room(&mut self) -> bool {
        self.gate.count_refusal();
        let waiting = (self.turns.values()).filter_map(|(turn, task)| Some((turn.since()?, task)));
        let Some((_, task)) = waiting.min_by_key(|(since, _)| *since) else {
            return false;
        };
        task.abort();
        let evicted = task.id();
        while self.turns.contains_key(&evicted)
            && let Some(ended) = self.tasks.join_next_with_id().await
        {
            self.forget(ended);
        }
        true
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        let id = ended.map_or_else(|error| error.id(), |(id, ())| id);
        self.turns.remove(&id);
    }

    fn sweep(&mut self) {
        let now = Instant::now();
        for (turn, task) in self.turns.values() {
            if (turn.since()).is_some_and(|since| now - since > self.limits.patience) {
                task.abort();
            }
        }
        self.gate.sweep(now);
        if self.warned.is_none_or(|warned| now - warned >= QUIET)
            && let count @ 1.. = self.gate.take_refusals()
        {
            tracing::warn!("HTTP requests and connections turned away at a limit: {count}");
            self.warned = Some(now);
        }
    }
}
