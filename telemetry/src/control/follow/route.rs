//! `GET /v1/experiments`: the stored configuration, for servers that hold no database credentials.
//!
//! Every request is answered from memory, so the database does the same work for any number of
//! servers: one look a second, and one write for those that have something to report.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use serde::Deserialize;
use slackline_fleet::wire::{Document, EXPERIMENTS_ROUTE};
use tokio::time::{sleep, timeout};

use super::poll::{HEARTBEAT, PATIENCE, Stamp, newest_stamp};
use crate::control::{Error, Store, guardrails};

const POLL: Duration = Duration::from_secs(1);
/// An older copy is not given out. Servers behind a balancer would otherwise go back and forth
/// between it and the copy of a service that still reaches the database.
const FRESH: Duration = Duration::from_secs(5);
/// Servers past this many are answered, but not listed.
const MOST_SERVERS: usize = 100_000;
const LONGEST_NAME: usize = 256;

#[derive(Default)]
struct Board {
    copy: Option<Copy>,
    servers: HashMap<String, Report>,
}

#[derive(Clone)]
struct Copy {
    stamp: Option<Stamp>,
    tag: String,
    body: Bytes,
    checked: Instant,
}

/// The version that a server has. It is forgotten after a heartbeat, and so written anew.
struct Report {
    version: i64,
    since: Instant,
    written: bool,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Board>>);

impl Shared {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    /// The route that [`Follower::from_feed`](crate::control::Follower::from_feed) and the C library poll,
    /// and the work that keeps it current, which runs until it is dropped. That work also takes
    /// turns at the guardrails, as a server on the database does, unless `guardrails` is `None`.
    ///
    /// The configuration names testers, so put the route behind a token.
    pub async fn feed(
        &self,
        guardrails: Option<Duration>,
    ) -> (Router, impl Future<Output = ()> + use<>) {
        let (store, shared) = (self.clone(), Shared::default());
        let router = Router::new()
            .route(EXPERIMENTS_ROUTE, get(answer))
            .with_state(shared.clone());
        let mut failing = refresh(&store, &shared, false).await;
        let work = async move {
            let guard = async {
                if let Some(every) = guardrails {
                    guardrails::keep(store.clone(), every).await;
                }
            };
            let copy = async {
                loop {
                    sleep(POLL).await;
                    failing = refresh(&store, &shared, failing).await;
                }
            };
            let list = async {
                loop {
                    sleep(POLL).await;
                    // Nothing depends on the list.
                    drop(timeout(PATIENCE, write_reports(&store, &shared)).await);
                }
            };
            tokio::join!(guard, copy, list);
        };
        (router, work)
    }
}

/// Says whether the database is failing.
async fn refresh(store: &Store, shared: &Shared, was_failing: bool) -> bool {
    let known = shared.board().copy.clone();
    let read = timeout(PATIENCE, read(store, known)).await;
    match read.unwrap_or(Err(sqlx::Error::PoolTimedOut.into())) {
        Ok(copy) => {
            shared.board().copy = Some(copy);
            false
        }
        Err(error) => {
            if !was_failing {
                tracing::warn!("servers keep the experiments that they have: {error}");
            }
            true
        }
    }
}

async fn read(store: &Store, known: Option<Copy>) -> Result<Copy, Error> {
    let stamp = newest_stamp(store).await?;
    let checked = Instant::now();
    if let Some(known) = known.filter(|known| known.stamp == stamp) {
        return Ok(Copy { checked, ..known });
    }
    let (version, micros) = stamp.map_or((0, 0), |(number, at)| (number, at.timestamp_micros()));
    // As text, since servers may be newer than this service and read what it cannot.
    let sql = "SELECT config FROM stored_versions WHERE version = $1";
    let config = sqlx::query_scalar(sql).bind(version);
    let config = config
        .fetch_optional(&store.pool)
        .await?
        .unwrap_or_default();
    let body = serde_json::json!(Document { version, config });
    Ok(Copy {
        stamp,
        tag: format!("\"{version}-{micros:x}\""),
        body: body.to_string().into(),
        checked,
    })
}

async fn write_reports(store: &Store, shared: &Shared) -> Result<(), Error> {
    let (mut names, mut versions) = (Vec::new(), Vec::new());
    shared.board().servers.retain(|name, report| {
        if !std::mem::replace(&mut report.written, true) {
            names.push(name.clone());
            versions.push(report.version);
        }
        report.since.elapsed() < HEARTBEAT
    });
    if names.is_empty() {
        return Ok(());
    }
    // In order, so that two services cannot each hold a row that the other waits for.
    let sql = "INSERT INTO stored_followers
               SELECT * FROM unnest($1::text[], $2::bigint[]) ORDER BY 1
               ON CONFLICT (server) DO UPDATE SET version = excluded.version, seen_at = now()";
    let write = sqlx::query(sql).bind(names).bind(versions);
    write.execute(&store.pool).await?;
    let sql = "DELETE FROM stored_followers WHERE seen_at < now() - interval '1 day'";
    sqlx::query(sql).execute(&store.pool).await?;
    Ok(())
}

/// Who asks, and what it has.
#[derive(Deserialize)]
struct Asker {
    server: Option<String>,
    version: Option<i64>,
}

impl Board {
    fn note(&mut self, asker: Asker) {
        let is_fit = |name: &String| {
            (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control)
        };
        let Some((name, version)) = asker.server.filter(is_fit).zip(asker.version) else {
            return;
        };
        let is_news = match self.servers.get(&name) {
            Some(report) => report.version != version,
            None => self.servers.len() < MOST_SERVERS,
        };
        if is_news {
            let report = Report {
                version,
                since: Instant::now(),
                written: false,
            };
            self.servers.insert(name, report);
        }
    }
}

async fn answer(
    State(shared): State<Shared>,
    Query(asker): Query<Asker>,
    headers: HeaderMap,
) -> Response {
    let copy = {
        let mut board = shared.board();
        board.note(asker);
        board.copy.clone()
    };
    let Some(Copy { tag, body, .. }) = copy.filter(|copy| copy.checked.elapsed() < FRESH) else {
        let error = "the database does not answer; keep the experiments that you have";
        let retry = [(header::RETRY_AFTER, "2")];
        let body = Json(serde_json::json!({ "error": error }));
        return (StatusCode::SERVICE_UNAVAILABLE, retry, body).into_response();
    };
    // A proxy that compresses marks the tag as weak, with `W/` before it.
    let held = headers.get(header::IF_NONE_MATCH);
    let is_held = held.is_some_and(|held| held.to_str().is_ok_and(|held| held.contains(&tag)));
    let head = [
        (header::ETAG, tag.as_str()),
        (header::CACHE_CONTROL, "private, no-cache"),
    ];
    if is_held {
        return (StatusCode::NOT_MODIFIED, head).into_response();
    }
    (head, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}
