//! Serves HTTP or HTTPS within limits on connections, waiting and rates. Every listener of ours uses it.
//!
//! A peer that sends nothing, sends slowly or has no secret cannot keep out one that behaves, even
//! from the same address, as it is behind a proxy. `/healthz` and `/readyz` are never refused.

mod activity;
mod auth;
mod gate;
mod health;
mod limits;
mod listener;
mod problem;
mod rates;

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
use tokio::{
    net::TcpStream,
    task::{AbortHandle, Id, JoinError, JoinSet},
    time::{MissedTickBehavior, interval, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{activity::Activity, gate::Gate};
pub use crate::{
    auth::{BadSecret, Secret, is_loopback_host, require_bearer},
    health::Health,
    limits::{Limits, allow_open_files},
    listener::{BadCertificate, InClear, Listener, Security},
    problem::Problem,
};

/// The most in a request's line and headers.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How often timeouts are checked.
const SWEEP: Duration = Duration::from_millis(500);
/// The minimum time between two warnings.
const WARN_EVERY: Duration = Duration::from_secs(60);

/// Serves `router` until `stop` is cancelled, and then until the requests under way are answered or
/// [`Limits::grace`] has passed. Dropping the future closes every connection.
///
/// A listener that fails [`Security::check`] is closed at once, with the reason in the log.
pub async fn serve(
    listener: impl Into<Listener>,
    router: Router,
    mut limits: Limits,
    stop: CancellationToken,
) {
    let listener: Listener = listener.into();
    if let Err(error) = listener.url() {
        tracing::error!("{error}");
        return;
    }
    let Listener { socket, security } = listener;
    let files = allow_open_files(2 * limits.connections as u64);
    limits.connections = limits.connections.min((files / 2) as usize);
    let mut open = Connections {
        gate: Arc::new(Gate::new(router, limits)),
        security,
        tasks: JoinSet::new(),
        activities: HashMap::new(),
        stop: stop.clone(),
        warned: None,
    };
    let mut sweep = interval(SWEEP);
    sweep.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            accepted = socket.accept() => match accepted {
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
    drop(socket);
    let all_closed = async { while open.tasks.join_next().await.is_some() {} };
    let _ = timeout(limits.grace, all_closed).await;
}

struct Connections {
    gate: Arc<Gate>,
    security: Security,
    tasks: JoinSet<()>,
    activities: HashMap<Id, (Arc<Activity>, AbortHandle)>,
    stop: CancellationToken,
    warned: Option<Instant>,
}

impl Connections {
    async fn admit(&mut self, stream: TcpStream, peer: SocketAddr) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        if self.tasks.len() >= self.gate.limits.connections && !self.make_room().await {
            return;
        }
        let (gate, stop) = (self.gate.clone(), self.stop.clone());
        let activity = Activity::new(gate.working.clone());
        let own = activity.clone();
        let service =
            service_fn(move |request| gate.clone().answer(peer.ip(), own.clone(), request));
        let security = self.security.clone();
        let task = self.tasks.spawn(async move {
            // The handshake counts as waiting for the peer, so the same limits end a slow one.
            let Some(Ok(stream)) = stop.run_until_cancelled(security.protect(stream)).await else {
                return;
            };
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
        self.activities.insert(task.id(), (activity, task));
    }

    /// Closes the connection that has kept us waiting longest, if any is keeping us waiting.
    async fn make_room(&mut self) -> bool {
        *self.gate.refusals.lock() += 1;
        let waiting = (self.activities.values())
            .filter_map(|(activity, task)| Some((activity.waiting_since()?, task)));
        let Some((_, task)) = waiting.min_by_key(|(waiting_since, _)| *waiting_since) else {
            return false;
        };
        task.abort();
        let evicted = task.id();
        while self.activities.contains_key(&evicted)
            && let Some(ended) = self.tasks.join_next_with_id().await
        {
            self.forget(ended);
        }
        true
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        let id = ended.map_or_else(|error| error.id(), |(id, ())| id);
        self.activities.remove(&id);
    }

    fn sweep(&mut self) {
        let now = Instant::now();
        for (activity, task) in self.activities.values() {
            if now - activity.waiting_since().unwrap_or(now) > self.gate.limits.peer_timeout {
                task.abort();
            }
        }
        self.gate.sweep(now);
        if self.warned.is_none_or(|warned| now - warned >= WARN_EVERY)
            && let count @ 1.. = std::mem::take(&mut *self.gate.refusals.lock())
        {
            tracing::warn!("HTTP requests and connections turned away at a limit: {count}");
            self.warned = Some(now);
        }
    }
}
