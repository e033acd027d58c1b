//! `GET /v1/experiments`: the stored experiments, for servers that hold no database credentials.
//!
//! Every request is answered from memory, so the database does the same work for any number of
//! servers: one read a second, and one write for all that have a new version to report.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    body::Bytes,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use slackline_http::Problem;
use tokio::time::{sleep, timeout};

use crate::control::Store;

const POLL: Duration = Duration::from_secs(1);
const POLL_TIMEOUT: Duration = Duration::from_secs(3);
/// An older copy is not given out. Servers behind a balancer would otherwise go back and forth
/// between it and the copy of a service that still reaches the database.
const MAX_AGE: Duration = Duration::from_secs(5);
/// Servers past this many are answered, but not listed.
const MAX_SERVERS: usize = 100_000;
const MAX_NAME_BYTES: usize = 256;

/// The route's copy of the newest version, and the versions that servers have reported.
#[derive(Clone, Default)]
pub(super) struct Mirror(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    etag: Option<String>,
    body: Bytes,
    /// When the database last confirmed the copy.
    checked: Option<Instant>,
    failing: bool,
    servers: HashMap<String, Report>,
}

/// The version that a server runs. It is forgotten after a heartbeat, and so written anew.
struct Report {
    version: i64,
    since: Instant,
    written: bool,
}

impl Mirror {
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn refresh(&self, store: &Store) {
        let known = self.lock().etag.clone();
        let newest = timeout(POLL_TIMEOUT, store.newest_unless(known.as_deref())).await;
        let newest = newest.unwrap_or(Err(sqlx::Error::PoolTimedOut.into()));
        let mut contents = self.lock();
        let was_failing = std::mem::replace(&mut contents.failing, newest.is_err());
        match newest {
            Ok(newer) => {
                contents.checked = Some(Instant::now());
                if let Some((document, etag)) = newer {
                    contents.body = serde_json::json!(document).to_string().into();
                    contents.etag = Some(etag);
                }
            }
            Err(_) if was_failing => {}
            Err(error) => tracing::warn!("servers keep the experiments that they have: {error}"),
        }
    }

    /// Keeps the copy current, and stores the servers' reports. It never returns.
    pub(super) async fn run(&self, store: &Store) {
        loop {
            sleep(POLL).await;
            self.refresh(store).await;
            let mut unwritten = Vec::new();
            self.lock().servers.retain(|name, report| {
                if !std::mem::replace(&mut report.written, true) {
                    unwritten.push((name.clone(), report.version));
                }
                report.since.elapsed() < Store::HEARTBEAT
            });
            if !unwritten.is_empty() {
                tokio::spawn(store.clone().report_versions(unwritten));
            }
        }
    }
}

/// The query: which server asks, and the version that it runs.
#[derive(Deserialize)]
pub(super) struct Caller {
    server: Option<String>,
    version: Option<i64>,
}

impl Contents {
    fn note(&mut self, caller: Caller) {
        let is_valid = |name: &String| {
            (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control)
        };
        let Some((name, version)) = caller.server.filter(is_valid).zip(caller.version) else {
            return;
        };
        let is_new = match self.servers.get(&name) {
            Some(report) => report.version != version,
            None => self.servers.len() < MAX_SERVERS,
        };
        if is_new {
            self.servers.insert(
                name,
                Report {
                    version,
                    since: Instant::now(),
                    written: false,
                },
            );
        }
    }
}

pub(super) async fn get(
    State(mirror): State<Mirror>,
    Query(caller): Query<Caller>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let mut contents = mirror.lock();
    contents.note(caller);
    let is_fresh = contents.checked.is_some_and(|at| at.elapsed() < MAX_AGE);
    let outage = "the database does not answer; keep the experiments that you have";
    let etag = contents.etag.as_deref().filter(|_| is_fresh);
    let etag = etag.ok_or_else(|| Problem::unavailable(outage))?;
    let head = [
        (header::ETAG, etag),
        (header::CACHE_CONTROL, "private, no-cache"),
    ];
    // A proxy that compresses marks the ETag as weak, with `W/` before it.
    let held = headers.get(header::IF_NONE_MATCH);
    if held.is_some_and(|held| held.to_str().is_ok_and(|held| held.contains(etag))) {
        return Ok((StatusCode::NOT_MODIFIED, head).into_response());
    }
    let json = [(header::CONTENT_TYPE, "application/json")];
    Ok((head, json, contents.body.clone()).into_response())
}
