//! `GET /v1/experiments`: the stored experiments, for servers that hold no database credentials.
//!
//! Every request is answered from memory, so the database does the same work for any number of
//! servers: one read a second, and one write for all that have a new version to report.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    body::Bytes,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use serde::Deserialize;
use slackline_http::Problem;

use crate::{
    connection::within,
    control::{Reports, Store},
};

const POLL: Duration = Duration::from_secs(1);
const POLL_TIMEOUT: Duration = Duration::from_secs(3);
/// An older copy is not given out. Servers behind a balancer would otherwise go back and forth
/// between it and the copy of a service that still reaches the database.
const MAX_AGE: Duration = Duration::from_secs(5);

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
    reports: Reports,
}

impl Mirror {
    pub(super) async fn refresh(&self, store: &Store) {
        let known = self.0.lock().etag.clone();
        let newest = within(POLL_TIMEOUT, store.newest_unless(known.as_deref())).await;
        let mut contents = self.0.lock();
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
            tokio::time::sleep(POLL).await;
            self.refresh(store).await;
            self.0.lock().reports.flush(store);
        }
    }
}

/// The query: which server asks, and the version that it runs.
#[derive(Deserialize)]
pub(super) struct Caller {
    server: Option<String>,
    version: Option<i64>,
}

pub(super) async fn get(
    State(mirror): State<Mirror>,
    Query(caller): Query<Caller>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let mut contents = mirror.0.lock();
    if let Some((server, version)) = caller.server.zip(caller.version) {
        contents.reports.add(server, version);
    }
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
