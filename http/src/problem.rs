//! An error as the answer to a request.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

/// A status and a message, sent as `{"error": "…"}`. A 401 also asks for a bearer token.
#[derive(Clone, Debug)]
pub struct Problem(pub StatusCode, pub String);

impl Problem {
    /// Any status, with anything that can be shown.
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self(status, message.to_string())
    }

    /// A 400. The message should name the value, the place and the fix.
    pub fn bad_input(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// A 404.
    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// A 429, for a `limit` on work at once that was reached.
    pub fn busy(limit: usize, what: &str) -> Self {
        let message = format!("{limit} {what} are running already; try again in a moment");
        Self(StatusCode::TOO_MANY_REQUESTS, message)
    }

    /// A 503, which asks the caller to try again in two seconds.
    pub fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    /// A 503 that is also logged: the request was fine, and we could not answer it.
    pub fn failed(cause: impl std::fmt::Display) -> Self {
        tracing::warn!("a request failed: {cause}");
        Self::unavailable(cause)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let hint = match self.0 {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "2")]),
            _ => None,
        };
        (self.0, hint, Json(serde_json::json!({ "error": self.1 }))).into_response()
    }
}
