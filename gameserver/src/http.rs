//! The server's HTTP routes: health, metrics, connect tokens and the current experiments.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Request, State, rejection::JsonRejection},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use prometheus::TextEncoder;
use serde::{Deserialize, Serialize};
use serde_json::json;
use slackline_http::{Limits, Listener, Problem, Secret, is_loopback_host, require_bearer};
use tokio_util::sync::CancellationToken;

use crate::{
    net::{Admission, Tokens},
    shared::Shared,
};
use slackline_fleet::Player;

/// A player's description is at most 256 bytes before JSON's quoting.
const MAX_BODY_BYTES: usize = 8 << 10;
/// With no tick for this long, the server is not healthy.
const STALLED_MICROS: i64 = 2_000_000;

pub(crate) struct Routes {
    pub(crate) name: String,
    pub(crate) shared: Arc<Shared>,
    pub(crate) admission: Arc<Admission>,
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) secret: Option<Secret>,
}

/// The answer to `POST /token`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Granted {
    /// A netcode connect token, in Base64.
    pub(crate) token: String,
    /// The UDP addresses inside it.
    pub(crate) addresses: Vec<SocketAddr>,
}

impl Routes {
    /// Serves until the future is dropped.
    pub(crate) async fn serve(self, listener: Listener) {
        let never = CancellationToken::new();
        slackline_http::serve(listener, self.router(), Limits::default(), never).await;
    }

    fn router(self) -> Router {
        let routes = Arc::new(self);
        let private = Router::new()
            .route("/token", post(token))
            .route("/experiments", get(experiments))
            .with_state(routes.clone());
        let private = match routes.secret.clone() {
            Some(secret) => require_bearer(private, vec![secret], "the server's secret"),
            None => private.route_layer(middleware::from_fn(require_loopback_host)),
        };
        Router::new()
            .route("/healthz", get(health))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics))
            .fallback(async || {
                let routes = "GET /healthz, /readyz, /metrics and /experiments, and POST /token";
                refuse(StatusCode::NOT_FOUND, format!("the routes are {routes}"))
            })
            .with_state(routes)
            .merge(private)
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
    }

    fn status(&self) -> &'static str {
        if self.shared.since_last_tick() > STALLED_MICROS {
            "stalled"
        } else if self.admission.is_draining() {
            "draining"
        } else if self.admission.is_full() {
            "full"
        } else {
            "ok"
        }
    }

    fn answer(&self, passes: impl Fn(&str) -> bool) -> Response {
        let status = self.status();
        let code = if passes(status) {
            StatusCode::OK
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        };
        let body =
            json!({"status": status, "server": self.name, "players": self.admission.players()});
        (code, Json(body)).into_response()
    }
}

fn refuse(code: StatusCode, why: impl ToString) -> Response {
    Problem(code, why.to_string()).into_response()
}

async fn require_loopback_host(request: Request, next: Next) -> Response {
    if request
        .headers()
        .get(header::HOST)
        .is_none_or(is_loopback_host)
    {
        return next.run(request).await;
    }
    let why = "with no secret, the server answers only to localhost; start it with --secret-file";
    refuse(StatusCode::FORBIDDEN, why)
}

async fn health(State(routes): State<Arc<Routes>>) -> Response {
    routes.answer(|status| status != "stalled")
}

async fn ready(State(routes): State<Arc<Routes>>) -> Response {
    routes.answer(|status| status == "ok")
}

async fn metrics(State(routes): State<Arc<Routes>>) -> Response {
    match TextEncoder::new().encode_to_string(&routes.shared.metrics.registry.gather()) {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => refuse(StatusCode::INTERNAL_SERVER_ERROR, error),
    }
}

async fn experiments(State(routes): State<Arc<Routes>>) -> Response {
    Json(&**routes.shared.assigner().experiments()).into_response()
}

async fn token(
    State(routes): State<Arc<Routes>>,
    body: Result<Json<Player>, JsonRejection>,
) -> Response {
    let player = match body {
        Ok(Json(player)) => player,
        Err(rejection) => return refuse(rejection.status(), rejection.body_text()),
    };
    let data = match crate::user_data::to_user_data(&player) {
        Ok(data) => data,
        Err(unfit) => return refuse(StatusCode::UNPROCESSABLE_ENTITY, unfit),
    };
    if let Err(closed) = routes.admission.check(&player.id) {
        return refuse(StatusCode::SERVICE_UNAVAILABLE, closed);
    }
    match routes.tokens.issue(&data, routes.shared.clock.micros()) {
        Ok((token, address)) => {
            let token = BASE64_STANDARD.encode(token);
            let addresses = vec![address];
            let granted = Json(Granted { token, addresses });
            ([(header::CACHE_CONTROL, "no-store")], granted).into_response()
        }
        Err(error) => refuse(StatusCode::SERVICE_UNAVAILABLE, error),
    }
}
