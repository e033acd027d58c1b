//! The ingest service: rows in and experiments out, for servers that hold no database credentials.
//!
//! The body of `POST /v1/rows` is one JSON [`Record`](slackline_rows::Record) a line, and the answer
//! a [`Receipt`]. That comes after the commit, and a request may be repeated at will.

mod experiments;
mod lines;

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header},
    routing::{get, post},
};
use futures_util::StreamExt;
use slackline_fleet::{
    blocking,
    protocol::{EXPERIMENTS_ROUTE, ROWS_ROUTE, Receipt, UNKNOWN_KEYS},
    spool::MAX_BATCH_BYTES,
};
use slackline_http::{Health, Limits, Problem, Secret, require_bearer};
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tokio_util::sync::CancellationToken;

use self::{
    experiments::Mirror,
    lines::{MAX_LINES, Unreadable, decode},
};
use crate::{Database, control::Store, store::UnknownKeys, upkeep};

/// Each game server keeps one or two open.
const CONNECTIONS: usize = 8_192;
/// Batches being decoded and written at once.
const WRITERS: usize = 4;
/// The memory for bodies that are arriving or waiting for a writer.
const BUFFER_BYTES: usize = 256 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a batch may wait for a writer.
const WRITER_TIMEOUT: Duration = Duration::from_secs(10);

struct Service {
    database: Database,
    writers: Semaphore,
    /// One permit for each byte of [`BUFFER_BYTES`].
    buffer: Semaphore,
    health: Health,
}

/// Serves, and does the database's upkeep, until `stop` is cancelled. Any of `tokens` is accepted,
/// so that one can be replaced with no gap.
pub async fn serve(
    listener: TcpListener,
    database: Database,
    tokens: Vec<Secret>,
    stop: CancellationToken,
) {
    let (store, mirror) = (Store::new(database.pool().clone()), Mirror::default());
    mirror.refresh(&store).await;
    let service = Arc::new(Service {
        database,
        writers: Semaphore::new(WRITERS),
        buffer: Semaphore::new(BUFFER_BYTES),
        health: Health::default(),
    });
    let private = Router::new()
        .route(ROWS_ROUTE, post(receive).with_state(service.clone()))
        .route(
            EXPERIMENTS_ROUTE,
            get(experiments::get).with_state(mirror.clone()),
        );
    let router = require_bearer(private, tokens, "an ingest token")
        .route("/healthz", get(health).with_state(service.clone()))
        .route("/readyz", get(health).with_state(service.clone()));
    let limits = Limits {
        connections: CONNECTIONS,
        // A sender that is cut off sends again, so the last requests get only a moment.
        grace: Duration::from_secs(5),
        ..Limits::default()
    };
    tokio::select! {
        () = slackline_http::serve(listener, router, limits, stop) => {}
        () = upkeep::run(service.database.writer()) => {}
        () = mirror.run(&store) => {}
    }
}

async fn health(State(service): State<Arc<Service>>) -> Result<&'static str, Problem> {
    let ask = sqlx::query("SELECT FROM retention").execute(service.database.pool());
    match service.health.passes(ask).await {
        true => Ok("ok\n"),
        false => Err(unavailable("the database does not answer")),
    }
}

async fn receive(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Json<Receipt>, Problem> {
    let (head, body) = request.into_parts();
    let text = |name| {
        head.headers
            .get(name)
            .and_then(|value: &HeaderValue| value.to_str().ok())
    };
    let length = text(header::CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok());
    if length.is_some_and(|length| length > MAX_BATCH_BYTES) {
        return Err(too_large());
    }
    let encoding = text(header::CONTENT_ENCODING)
        .unwrap_or("identity")
        .to_ascii_lowercase();

    let unknown = match head.headers.get(UNKNOWN_KEYS) {
        Some(value) if value == "ignore" => UnknownKeys::Ignore,
        _ => UnknownKeys::Refuse,
    };

    let (mut bytes, mut room) = (Vec::new(), Vec::new());
    let read = async {
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk
                .map_err(|cause| Problem::bad_request(format!("the body broke off: {cause}")))?;
            if bytes.len() + chunk.len() > MAX_BATCH_BYTES {
                return Err(too_large());
            }
            let more = service.buffer.try_acquire_many(chunk.len() as u32);
            room.push(more.map_err(|_| unavailable("too many batches are waiting"))?);
            bytes.extend_from_slice(&chunk);
        }
        Ok(())
    };
    let slow = |_| {
        Problem(
            StatusCode::REQUEST_TIMEOUT,
            "the body took over a minute".into(),
        )
    };
    timeout(BODY_TIMEOUT, read).await.map_err(slow)??;

    let turn = timeout(WRITER_TIMEOUT, service.writers.acquire()).await;
    let _turn = turn.map_err(|_| unavailable("the database is busy"))?;
    let lines = blocking(move || decode(bytes, &encoding)).await?;
    match service.database.writer().lines(lines, unknown).await {
        Ok(receipt) => Ok(Json(receipt)),
        Err(error) => {
            // The sender is not told where the database is.
            tracing::warn!("a batch was turned away: {error}");
            Err(unavailable("the database cannot take rows now"))
        }
    }
}

impl From<Unreadable> for Problem {
    fn from(why: Unreadable) -> Self {
        match why {
            Unreadable::Encoding => Self(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Content-Encoding must be zstd, gzip or absent".into(),
            ),
            Unreadable::TooLarge => too_large(),
            Unreadable::Malformed(problem) => Problem::bad_request(problem),
        }
    }
}

fn too_large() -> Problem {
    let limit = MAX_BATCH_BYTES >> 20;
    let problem =
        format!("a request holds up to {limit} MiB unpacked and {MAX_LINES} lines; split it");
    Problem(StatusCode::PAYLOAD_TOO_LARGE, problem)
}

fn unavailable(why: &str) -> Problem {
    Problem::unavailable(format!("{why}; send the same batch again"))
}
