//! The checks that every request passes.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use slackline_http::{Problem, is_loopback_host};

use crate::{access::Access, assets::LOGIN_PAGE};

/// Routes that store nothing: they are posted to for the size of their input, or to play a game in memory.
const CHANGES_NOTHING: [&str; 4] = [
    "/api/replay",
    "/api/lab/sit",
    "/api/lab/play",
    "/api/lab/leave",
];

/// Sent with every answer.
const SECURITY_HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'self'; base-uri 'none'; object-src 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Stands in front of every route but the two probes, so that a new one cannot be left open.
pub(crate) async fn guard(State(access): State<Access>, request: Request, next: Next) -> Response {
    let api = request.uri().path().starts_with("/api/");
    let mut response = match check(&access, &request, api) {
        Ok(()) => next.run(request).await,
        Err(problem) if problem.0 == StatusCode::UNAUTHORIZED && !api => {
            (problem.0, Html(LOGIN_PAGE)).into_response()
        }
        Err(problem) => problem.into_response(),
    };
    let unauthorized = response.status() == StatusCode::UNAUTHORIZED;
    let challenge = unauthorized.then_some(("www-authenticate", "Bearer"));
    for (name, value) in SECURITY_HEADERS.into_iter().chain(challenge) {
        let entry = response.headers_mut().entry(name);
        entry.or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check(access: &Access, request: &Request, api: bool) -> Result<(), Problem> {
    let (method, path, headers) = (request.method(), request.uri().path(), request.headers());
    let forbidden = |message: &str| Err(Problem::new(StatusCode::FORBIDDEN, message));
    let unauthorized = |message: &str| Err(Problem::new(StatusCode::UNAUTHORIZED, message));
    let reads = matches!(*method, Method::GET | Method::HEAD);

    // With a token, DNS rebinding gains nothing: the other site's name does not get our cookie.
    if access.open && !text(headers, "host").is_some_and(is_loopback_host) {
        return forbidden(
            "without a token, this dashboard answers only to localhost and 127.0.0.1; \
             to reach it by another name, set SLACKLINE_DASHBOARD_TOKEN",
        );
    }
    // Other sites may link to a page, and do nothing else.
    if (api || !reads) && is_cross_site(headers) {
        return forbidden("requests from other sites are refused");
    }

    if api && !reads && !CHANGES_NOTHING.contains(&path) {
        // Never the cookie: a browser sends that by itself, and this header only when our page asks.
        return match &access.admin {
            Some(admin) if admin.authorizes(headers) => Ok(()),
            Some(_) => unauthorized("a change needs the admin token"),
            None => forbidden(
                "this dashboard cannot make changes; start it with SLACKLINE_ADMIN_TOKEN set",
            ),
        };
    }

    let public = path.starts_with("/assets/") || (!api && method == Method::POST);
    let has_token = access.readers().any(|token| token.authorizes(headers));
    if access.open || public || has_token || access.sessions.admits(headers) {
        return Ok(());
    }
    unauthorized("sign in, or send the dashboard's token as `Authorization: Bearer TOKEN`")
}

pub(crate) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback; elsewhere `Origin` must do.
fn is_cross_site(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin
            .split_once("://")
            .is_none_or(|(_, host)| Some(host) != text(headers, "host")),
        (None, None) => false,
    }
}
