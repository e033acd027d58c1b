//! `/v1/experiments`: the stored experiments, for servers that hold no database credentials.
//!
//! Every `GET` is answered from memory, so the database does the same work for any number of
//! servers: one read a second, and one write for all that have a new version to report.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json,
    body::{Body, Bytes, to_bytes},
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use serde::Deserialize;
use slackline_fleet::protocol::{Document, NEXT_POLL};
use slackline_http::Problem;
use tokio::{sync::Semaphore, time::timeout};

use crate::{
    Error,
    connection::within,
    control::{Audience, Published, Reports, Store, remember},
};

const OUTAGE: &str = "the database does not answer; keep the experiments that you have";
const POLL: Duration = Duration::from_secs(1);
const POLL_TIMEOUT: Duration = Duration::from_secs(3);
/// An older copy is not given out. Servers behind a balancer would otherwise go back and forth
/// between it and the copy of a service that still reaches the database.
const MAX_AGE: Duration = Duration::from_secs(5);

/// Servers are told to wait longer between polls, so that together they make at most this many a
/// second. None is told to wait over [`MAX_WAIT`], which is how late a kill switch may be.
const POLLS_A_SECOND: u32 = 4_000;
const MAX_WAIT: Duration = Duration::from_secs(8);
/// Servers poll less often than this anyway.
const MIN_WAIT: Duration = Duration::from_millis(1_500);
/// The largest experiment file fits, even if JSON escapes all of it.
const MAX_DOCUMENT_BYTES: usize = 8 * slackline_experiments::MAX_FILE_BYTES;

/// The route's copy of the newest version, and the versions that servers have reported.
pub(super) struct Mirror {
    store: Store,
    contents: Mutex<Contents>,
    /// Documents are handed back one at a time, which bounds the memory and the database's work.
    handing_back: Semaphore,
}

#[derive(Default)]
struct Contents {
    newest: Option<Arc<Published>>,
    body: Bytes,
    /// When the database last confirmed the copy.
    checked: Option<Instant>,
    failing: bool,
    reports: Reports,
    /// The ids of recorded players that were found in rows, and are not stored yet.
    matched: BTreeSet<String>,
}

impl Mirror {
    /// Reads the newest version, if the database answers.
    pub(super) async fn new(store: Store) -> Arc<Self> {
        let mirror = Self {
            store,
            contents: Mutex::default(),
            handing_back: Semaphore::new(1),
        };
        mirror.refresh().await;
        Arc::new(mirror)
    }

    /// Keeps the copy current, and stores the servers' reports. It never returns.
    pub(super) async fn run(&self) {
        loop {
            tokio::time::sleep(POLL).await;
            self.refresh().await;
            self.contents.lock().reports.flush(&self.store);
        }
    }

    async fn refresh(&self) {
        let newest = within(POLL_TIMEOUT, self.fetch()).await;
        let mut contents = self.contents.lock();
        let was_failing = std::mem::replace(&mut contents.failing, newest.is_err());
        match newest {
            Ok(newer) => {
                contents.checked = Some(Instant::now());
                if let Some(newer) = newer {
                    contents.body = serde_json::json!(newer.document).to_string().into();
                    contents.newest = Some(Arc::new(newer));
                }
            }
            Err(_) if was_failing => {}
            Err(error) => tracing::warn!("servers keep the experiments that they have: {error}"),
        }
    }

    /// The newest version, if the copy is not of that one.
    async fn fetch(&self) -> Result<Option<Published>, Error> {
        let Some(held) = self.contents.lock().newest.clone() else {
            return self.store.publish(Audience::Ingest, None).await;
        };
        let matched = std::mem::take(&mut self.contents.lock().matched);
        for id in matched {
            remember(&self.store.pool, &held.key, &id).await?;
        }
        let publish = || self.store.publish(Audience::Ingest, Some(&held.etag));
        match publish().await? {
            // Recovers first, so that even a server with no cache never gets what was restored.
            Some(newer) if !newer.document.continues(&held.document) => {
                match self.store.take_back(&held.document, Audience::Ingest).await {
                    // A newer server can read what this service cannot, and keeps it.
                    Err(error) if !error.is_bad_input() => Err(error),
                    _ => publish().await,
                }
            }
            newer => Ok(newer),
        }
    }

    /// Looks in a batch for the ids of players who were chosen for recording by their pseudonym.
    /// Only rows have those ids, and a server needs them in hidden form.
    pub(super) fn look_for_recorded(&self, lines: &[u8]) {
        #[derive(Deserialize)]
        struct Row {
            subject: Subject,
        }
        #[derive(Deserialize)]
        struct Subject {
            player: String,
        }
        let newest = self.contents.lock().newest.clone();
        let Some(newest) = newest.filter(|it| !it.unmatched.is_empty()) else {
            return;
        };
        let records = lines.split(|&byte| byte == b'\n');
        let records =
            records.filter_map(|it| serde_json::from_slice::<HashMap<&str, Row>>(it).ok());
        for Row { subject } in records.flat_map(HashMap::into_values) {
            if newest.unmatched.contains(&newest.key.of(&subject.player)) {
                self.contents.lock().matched.insert(subject.player);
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

pub(super) async fn get(
    State(mirror): State<Arc<Mirror>>,
    Query(caller): Query<Caller>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let mut contents = mirror.contents.lock();
    if let Some((server, version)) = caller.server.zip(caller.version) {
        contents.reports.add(server, version);
    }
    let is_fresh = contents.checked.is_some_and(|at| at.elapsed() < MAX_AGE);
    let newest = contents.newest.as_ref().filter(|_| is_fresh);
    let etag = newest
        .ok_or_else(|| Problem::unavailable(OUTAGE))?
        .etag
        .as_str();
    let wait = Duration::from_secs(contents.reports.servers() as u64) / POLLS_A_SECOND;
    let wait = (wait > MIN_WAIT).then(|| [(NEXT_POLL, wait.min(MAX_WAIT).as_millis().to_string())]);
    let head = [
        (header::ETAG, etag),
        (header::CACHE_CONTROL, "private, no-cache"),
    ];
    // A proxy that compresses marks the ETag as weak, with `W/` before it.
    let held = headers.get(header::IF_NONE_MATCH);
    if held.is_some_and(|held| held.to_str().is_ok_and(|held| held.contains(etag))) {
        return Ok((StatusCode::NOT_MODIFIED, head, wait, ()).into_response());
    }
    let json = [(header::CONTENT_TYPE, "application/json")];
    Ok((head, wait, json, contents.body.clone()).into_response())
}

/// Answers with the document to follow, or with `null`.
pub(super) async fn hand_back(
    State(mirror): State<Arc<Mirror>>,
    body: Body,
) -> Result<Json<Option<Document>>, Problem> {
    let busy =
        |_| Problem::unavailable("too many servers are asking; keep the experiments that you have");
    let _turn = timeout(POLL, mirror.handing_back.acquire())
        .await
        .map_err(busy)?;
    let body = timeout(POLL_TIMEOUT, to_bytes(body, MAX_DOCUMENT_BYTES)).await;
    let body = body
        .map_err(Problem::bad_input)?
        .map_err(Problem::bad_input)?;
    let held = serde_json::from_slice(&body).map_err(Problem::bad_input)?;
    match within(
        POLL_TIMEOUT,
        mirror.store.take_back(&held, Audience::Ingest),
    )
    .await
    {
        Ok(document) => Ok(Json(document)),
        Err(error) if error.is_bad_input() => Err(error.into()),
        // The sender is not told where the database is.
        Err(_) => Err(Problem::unavailable(OUTAGE)),
    }
}
