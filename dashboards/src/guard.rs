//! The checks that every request passes, and signing in.

use axum::{
    Form,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header},
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use slackline_http::{Problem, Secret, is_loopback_host};

use crate::{access::Access, assets::LOGIN_PAGE};

const COOKIE: &str = "slackline_session";
const COOKIE_SECONDS: u32 = 7 * 24 * 3600;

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
    let known = |token: &Secret| {
        let signed_in = |cookie: Secret| sessions(headers).any(|sent| cookie.matches(sent));
        token.authorizes(headers) || cookie_for(token).parse().is_ok_and(signed_in)
    };
    if access.open || public || access.readers().any(known) {
        return Ok(());
    }
    unauthorized("sign in, or send the dashboard's token as `Authorization: Bearer TOKEN`")
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn sessions(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    // Another program's cookie on this host may not be text, which must not hide ours.
    (headers.get_all(header::COOKIE).into_iter())
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
        .filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().split_once('='))
        .filter_map(|(name, value)| (name == COOKIE).then_some(value))
}

/// What a signed-in browser keeps. Cookies go to every port of a host, so this is a hash and not
/// the token. It stops working when the token changes.
fn cookie_for(token: &Secret) -> String {
    let hash = Sha256::new().chain_update("slackline dashboard session 1");
    let hash = hash.chain_update(token.reveal()).finalize();
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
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

#[derive(Deserialize)]
pub(crate) struct SignIn {
    token: String,
}

/// Trades a token for a cookie, and goes on to the page that was asked for.
pub(crate) async fn sign_in(
    State(access): State<Access>,
    uri: Uri,
    headers: HeaderMap,
    Form(form): Form<SignIn>,
) -> Response {
    let Some(token) = access.readers().find(|it| it.matches(form.token.trim())) else {
        let problem =
            r#"<p class="notice bad" role="alert">That is not this dashboard's token.</p>"#;
        let page = Html(LOGIN_PAGE.replace("<!--problem-->", problem));
        return (StatusCode::UNAUTHORIZED, page).into_response();
    };
    let https = text(&headers, "origin").is_some_and(|origin| origin.starts_with("https://"));
    let cookie = format!(
        "{COOKIE}={}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax{}",
        cookie_for(token),
        if https { "; Secure" } else { "" }
    );
    let page = uri.path_and_query().map_or("/", |page| page.as_str());
    ([(header::SET_COOKIE, cookie)], Redirect::to(page)).into_response()
}
