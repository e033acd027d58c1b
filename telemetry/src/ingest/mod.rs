//! The ingest service: rows in and experiments out, for servers that hold no database credentials.
//!
//! The body of `POST /v1/rows` is one JSON [`Record`](slackline_rows::Record) a line, and the answer
//! a [`Receipt`]. That comes after the commit, and a request may be repeated at will.

mod experiments;
mod lines;

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::{MethodRouter, get, post},
};
use futures_util::StreamExt;
use slackline_fleet::{
    blocking,
    protocol::{DATABASE_HEADER, EXPERIMENTS_ROUTE, ROWS_ROUTE, Receipt, UNKNOWN_KEYS},
    spool::MAX_BATCH_BYTES,
};
use slackline_http::{Health, Limits, Listener, Problem, Secret, require_bearer};
use sqlx::PgPool;
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Database,
    control::Store,
    health::Monitor,
    upkeep,
    writer::{Input, MAX_SMALL_BYTES, UnknownKeys},
};
use experiments::Mirror;
use lines::{BadBody, decode};

/// Batches being decoded and written at once.
const WRITERS: usize = 4;
/// The memory for bodies that are arriving or waiting for a writer.
const BUFFER_BYTES: usize = 256 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a batch may wait for a writer.
const WRITER_TIMEOUT: Duration = Duration::from_secs(10);

struct Service {
    database: Database,
    mirror: Arc<Mirror>,
    writers: Semaphore,
    /// One permit for each byte of [`BUFFER_BYTES`].
    buffer: Semaphore,
}

/// Serves, and does the database's upkeep, until `stop` is cancelled. Any of `tokens` is accepted,
/// so that one can be replaced with no gap.
pub async fn serve(
    listener: impl Into<Listener>,
    database: Database,
    tokens: Vec<Secret>,
    stop: CancellationToken,
) {
    let mirror = Mirror::new(Store::new(database.pool().clone())).await;
    let rows = post(receive).with_state(Arc::new(Service {
        database: database.clone(),
        mirror: mirror.clone(),
        writers: Semaphore::new(WRITERS),
        buffer: Semaphore::new(BUFFER_BYTES),
    }));
    let experiments = get(experiments::get)
        .post(experiments::hand_back)
        .with_state(mirror.clone());
    let private = Router::new()
        .route(ROWS_ROUTE, rows)
        .route(EXPERIMENTS_ROUTE, experiments);
    let monitor = Monitor::new(database.pool().clone());
    let router = require_bearer(private, tokens, "an ingest token")
        .route("/healthz", probe(database.pool().clone()))
        .route("/readyz", monitor.readiness())
        .route("/metrics", monitor.metrics());
    let limits = Limits {
        // A sender that is cut off sends again, so the last requests get only a moment.
        grace: Duration::from_secs(5),
        ..Limits::for_fleet()
    };
    tokio::select! {
        () = slackline_http::serve(listener, router, limits, stop) => {}
        () = upkeep::run(&database.writer, database.pool()) => {}
        () = monitor.run() => {}
        () = mirror.run() => {}
    }
}

/// A route that says whether the database answers. Anyone may ask it, at any rate.
pub fn probe(pool: PgPool) -> MethodRouter {
    let health = Arc::new(Health::default());
    get(async move || {
        let ask = sqlx::query("SELECT FROM retention").execute(&pool);
        let passed = health.passes(ask).await.then_some("ok\n");
        passed.ok_or_else(|| Problem::unavailable("the database does not answer"))
    })
}

async fn receive(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse, Problem> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let length = header("content-length").and_then(|length| length.parse().ok());
    if length > Some(MAX_BATCH_BYTES) {
        return Err(Problem::from(BadBody::TooLarge));
    }
    let encoding = header("content-encoding").map_or("identity".into(), str::to_lowercase);
    let unknown = match header(UNKNOWN_KEYS) {
        Some("ignore") => UnknownKeys::Ignore,
        _ => UnknownKeys::Refuse,
    };

    let (mut bytes, mut permits) = (Vec::new(), Vec::new());
    let read = async {
        let broken = |cause| Problem::bad_input(format!("the body broke off: {cause}"));
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await.transpose().map_err(broken)? {
            if bytes.len() + chunk.len() > MAX_BATCH_BYTES {
                return Err(Problem::from(BadBody::TooLarge));
            }
            let permit = service.buffer.try_acquire_many(chunk.len() as u32);
            permits.push(permit.map_err(|_| try_again("too many batches are waiting"))?);
            bytes.extend_from_slice(&chunk);
        }
        Ok(())
    };
    let slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took over a minute");
    timeout(BODY_TIMEOUT, read).await.map_err(slow)??;

    let mut receipt = service.store(bytes, encoding, unknown).await?;
    let database = receipt.database.take().map(|id| [(DATABASE_HEADER, id)]);
    Ok((database, Json(receipt)))
}

impl Service {
    async fn store(
        &self,
        body: Vec<u8>,
        encoding: String,
        unknown: UnknownKeys,
    ) -> Result<Receipt, Problem> {
        let (writer, busy) = (&self.database.writer, |_| try_again("the database is busy"));
        let permit = || timeout(WRITER_TIMEOUT, self.writers.acquire());
        let mut _permit = permit().await.map_err(busy)?;
        let mirror = self.mirror.clone();
        let read = move || decode(body, &encoding).inspect(|lines| mirror.look_for_recorded(lines));
        let lines = blocking(read).await?;
        if unknown == UnknownKeys::Ignore && (1..=MAX_SMALL_BYTES).contains(&lines.len()) {
            drop(_permit);
            let grouped = timeout(WRITER_TIMEOUT, writer.store_with_others(&lines));
            if let Some(receipt) = grouped.await.map_err(busy)? {
                return Ok(receipt);
            }
            _permit = permit().await.map_err(busy)?;
        }
        let stored = writer.store(Input::Lines(lines, unknown)).await;
        stored.map_err(|error| {
            // The sender is not told where the database is.
            tracing::warn!("a batch was turned away: {error}");
            try_again("the database cannot take rows now")
        })
    }
}

impl From<BadBody> for Problem {
    fn from(why: BadBody) -> Self {
        match why {
            BadBody::Encoding => Self::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, why),
            BadBody::TooLarge => Self::new(StatusCode::PAYLOAD_TOO_LARGE, why),
            _ => Self::bad_input(why),
        }
    }
}

fn try_again(why: &str) -> Problem {
    Problem::unavailable(format!("{why}; send the same batch again"))
}
