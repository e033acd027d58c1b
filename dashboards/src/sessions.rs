//! The browsers that are signed in.
//!
//! Sessions are kept in memory, since the database role may be read-only. So a restart ends them all.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::http::{HeaderMap, header, uri::Authority};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use slackline_http::Problem;

const MAX_SESSIONS: usize = 10_000;
const DEFAULT_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// The hash of a cookie's value, so that neither a look-up's time nor `Debug` gives one away.
type Key = [u8; 32];

fn key(id: &str) -> Key {
    Sha256::digest(id).into()
}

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
    pub fn start(&self) -> Result<String, Problem> {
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

    pub fn end(&self, headers: &HeaderMap) {
        for id in sent_ids(headers) {
            self.started.lock().remove(&key(id));
        }
    }
}

/// A browser sends a host's cookies to all its ports, so each port has a name of its own.
pub(crate) fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST);
    let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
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
