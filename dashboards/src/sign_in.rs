//! Signing in and out.

use std::time::Duration;

use axum::{
    Form,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use serde::Deserialize;
use slackline_http::Problem;

use crate::{access::Access, assets, guard::text, sessions::cookie_name};

fn redirect_with_cookie(to: &str, headers: &HeaderMap, id: &str, lifetime: Duration) -> Response {
    // `Origin` has the browser's own scheme, even behind a proxy that ends TLS.
    let https = text(headers, "origin").is_some_and(|origin| origin.starts_with("https://"));
    let cookie = format!(
        "{}={id}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}",
        cookie_name(headers),
        lifetime.as_secs(),
        if https { "; Secure" } else { "" }
    );
    ([(header::SET_COOKIE, cookie)], Redirect::to(to)).into_response()
}

#[derive(Deserialize)]
pub(crate) struct SignIn {
    token: String,
}

/// Trades a token for a session, and goes on to the page that was asked for, or else to the first.
pub(crate) async fn sign_in(
    State(access): State<Access>,
    uri: Uri,
    headers: HeaderMap,
    Form(form): Form<SignIn>,
) -> Result<Response, Problem> {
    if !access.readers().any(|it| it.matches(form.token.trim())) {
        let problem =
            r#"<p class="notice bad" role="alert">That is not this dashboard's token.</p>"#;
        let page = Html(assets::LOGIN_PAGE.replace("<!--problem-->", problem));
        return Ok((StatusCode::UNAUTHORIZED, page).into_response());
    }
    let sessions = &access.sessions;
    sessions.end(&headers);
    let (id, lifetime) = (sessions.start()?, sessions.lifetime);
    let page = assets::page_address(&uri).unwrap_or_else(|| "/".into());
    Ok(redirect_with_cookie(&page, &headers, &id, lifetime))
}

/// Ends the session, so that a copy of its cookie stops working too.
pub(crate) async fn sign_out(State(access): State<Access>, headers: HeaderMap) -> Response {
    access.sessions.end(&headers);
    redirect_with_cookie("/login", &headers, "", Duration::ZERO)
}
