//! `POST /v1/rows`: the way in for servers that hold no database credentials.
//!
//! The body is one JSON [`Record`](slackline_rows::Record) a line, and the answer a
//! [`Receipt`](crate::Receipt). It comes after the commit, and a request may be repeated at will.

mod lines;
mod more;

use std::{io, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures_util::StreamExt;
use sha2::{Digest, Sha256};
use slackline_fleet::wire::{ROUTE, UNKNOWN_KEYS, check_token};
use slackline_http::{Health, Limits};
use subtle::{Choice, ConstantTimeEq};
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tokio_util::sync::CancellationToken;

use self::lines::{MAX_LINES, Unreadable, decode};
use crate::{
    Database, Error, Receipt, error::blocking, spool::MAX_BATCH_BYTES, store::UnknownKeys, upkeep,
};
pub(crate) use slackline_fleet::Client;

/// Each game server keeps one or two open.
const CONNECTIONS: usize = 8_192;
/// Batches being decoded and written at once.
const WRITERS: usize = 4;
/// The memory for bodies that are arriving or waiting for a writer.
const BUFFER_BYTES: usize = 256 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const TURN_TIMEOUT: Duration = Duration::from_secs(10);

/// The ingest service.
pub struct Service {
    database: Database,
    /// Their SHA-256, so that comparing takes the same time whatever the length.
    tokens: Vec<Vec<u8>>,
    writers: Semaphore,
    buffer: Semaphore,
    health: Health,
    more: Router,
}

struct Problem(StatusCode, String);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.0, Json(serde_json::json!({ "error": self.1 }))).into_response();
        let (name, value) = match self.0 {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "2"),
            _ => return response,
        };
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
        response
    }
}

impl Service {
    /// A service that takes any of `tokens`, so that one can be replaced with no gap.
    pub fn new(database: &Database, tokens: &[impl AsRef<str>]) -> Result<Self, Error> {
        if tokens.is_empty() {
            return Err(Error::Invalid("the ingest service needs a token".into()));
        }
        let digest = |token: &str| check_token(token).map(|()| Sha256::digest(token).to_vec());
        Ok(Self {
            database: database.clone(),
            tokens: tokens
                .iter()
                .map(|token| digest(token.as_ref()))
                .collect::<Result<_, _>>()?,
            writers: Semaphore::new(WRITERS),
            buffer: Semaphore::new(BUFFER_BYTES),
            health: Health::default(),
            more: Router::new(),
        })
    }

    /// Serves, and does the database's upkeep, until `stop` is cancelled.
    pub async fn serve(self, listener: TcpListener, stop: CancellationToken) -> io::Result<()> {
        let database = self.database.clone();
        let service = Arc::new(self);
        let router = Router::new()
            .route(ROUTE, post(receive))
            .route("/healthz", get(health))
            .route("/readyz", get(health))
            .with_state(service.clone())
            .merge(more::behind_token(&service));
        let mut limits = Limits::default();
        limits.connections = CONNECTIONS;
        let server = slackline_http::serve(listener, router, limits, stop.clone());
        // A sender that is cut off sends again, so the last requests get only a moment.
        let last_call = async {
            stop.run_until_cancelled(upkeep::run(database.writer()))
                .await;
            tokio::time::sleep(Duration::from_secs(5)).await;
        };
        tokio::select! {
            () = server => {}
            () = last_call => {}
        }
        Ok(())
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let given = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        let given = given.and_then(|value| value.split_once(' '));
        let Some((_, token)) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return false;
        };
        let given = Sha256::digest(token.trim());
        let matches = self.tokens.iter().map(|token| token[..].ct_eq(&given[..]));
        matches.fold(Choice::from(0), |any, this| any | this).into()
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
    if !service.admits(&head.headers) {
        let problem = "send an ingest token as `Authorization: Bearer TOKEN`";
        return Err(Problem(StatusCode::UNAUTHORIZED, problem.into()));
    }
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
            let chunk =
                chunk.map_err(|cause| bad_request(format!("the body broke off: {cause}")))?;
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

    let turn = timeout(TURN_TIMEOUT, service.writers.acquire()).await;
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
            Unreadable::Malformed(problem) => bad_request(problem),
        }
    }
}

fn bad_request(problem: String) -> Problem {
    Problem(StatusCode::BAD_REQUEST, problem)
}

fn too_large() -> Problem {
    let limit = MAX_BATCH_BYTES >> 20;
    let problem =
        format!("a request holds up to {limit} MiB unpacked and {MAX_LINES} lines; split it");
    Problem(StatusCode::PAYLOAD_TOO_LARGE, problem)
}

fn unavailable(why: &str) -> Problem {
    Problem(
        StatusCode::SERVICE_UNAVAILABLE,
        format!("{why}; send the same batch again"),
    )
}
