//! Signing in and out.
//!
//! Sessions are kept in memory, since the database role may be read-only. So a restart ends them all.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::{
    Form,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header, uri::Authority},
    response::{Html, IntoResponse, Redirect, Response},
};
use parking_lot::Mutex;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use slackline_http::Problem;

use crate::{access::Access, assets, guard::text};

const MAX_SESSIONS: usize = 10_000;
const DEFAULT_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// The hash of a cookie's value, so that neither a look-up's time nor `Debug` gives one away.
type Key = [u8; 32];

fn key(id: &str) -> Key {
    Sha256::digest(id).into()
}

/// The browsers that are signed in.
#[derive(Clone, Debug)]
pub(crate) struct Sessions {
    pub lifetime: Duration,
    /// By the system clock, which unlike `Instant` runs on while the machine sleeps.
    started: Arc<Mutex<HashMap<Key, SystemTime>>>,
}

impl Default for Sessions {
    fn default() -> Self {
        Self {
            lifetime: DEFAULT_LIFETIME,
            started: Arc::default(),
        }
    }
}

impl Sessions {
    /// Returns the new session's id. At the limit, the oldest session ends.
    fn start(&self) -> Result<String, Problem> {
        let mut random = [0_u8; 32];
        getrandom::fill(&mut random).map_err(Problem::failed)?;
        let id: String = random.iter().map(|byte| format!("{byte:02x}")).collect();
        let mut started = self.started.lock();
        if started.len() >= MAX_SESSIONS
            && let Some((&oldest, _)) = started.iter().min_by_key(|&(_, time)| *time)
        {
            started.remove(&oldest);
        }
        started.insert(key(&id), SystemTime::now());
        Ok(id)
    }

    fn is_live(&self, id: &str) -> bool {
        let started = self.started.lock().get(&key(id)).copied();
        started.is_some_and(|time| time.elapsed().unwrap_or_default() < self.lifetime)
    }

    /// Whether a request has the cookie of a session that has not ended.
    pub fn admits(&self, headers: &HeaderMap) -> bool {
        sent_ids(headers).any(|id| self.is_live(id))
    }

    fn end(&self, headers: &HeaderMap) {
        for id in sent_ids(headers) {
            self.started.lock().remove(&key(id));
        }
    }
}

/// A browser sends a host's cookies to all its ports, so each port has a name of its own.
fn cookie_name(headers: &HeaderMap) -> String {
    let host = text(headers, "host").and_then(|host| host.parse::<Authority>().ok());
    match host.and_then(|host| host.port_u16()) {
        Some(port) => format!("slackline_session_{port}"),
        None => "slackline_session".into(),
    }
}

fn sent_ids(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let own = cookie_name(headers);
    // Another program's cookie on this host may not be text, which must not hide ours.
    (headers.get_all(header::COOKIE).into_iter())
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
        .filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().split_once('='))
        .filter_map(move |(name, value)| (name == own).then_some(value))
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_the_limit_the_oldest_session_ends() {
        let sessions = Sessions::default();
        let earlier = SystemTime::now() - Duration::from_secs(60);
        sessions.started.lock().insert(key("oldest"), earlier);
        let ids = Vec::from_iter((1..MAX_SESSIONS).map(|_| sessions.start().unwrap()));
        assert!(sessions.is_live("oldest"));
        sessions.start().unwrap();
        assert!(!sessions.is_live("oldest"));
        assert!(ids.iter().all(|id| sessions.is_live(id)));
    }
}
