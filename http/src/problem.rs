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
    /// A 400. The message should name the value, the place and the fix.
    pub fn bad_request(message: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, message.to_string())
    }

    /// A 503, which asks the caller to try again in two seconds.
    pub fn unavailable(message: impl ToString) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, message.to_string())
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
