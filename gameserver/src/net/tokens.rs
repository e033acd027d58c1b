//! Issues connect tokens, and sees that each connects once.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Mutex, MutexGuard, PoisonError},
};

use netcode::{CONNECT_TOKEN_BYTES, Key, UserData};

use super::{
    sockets::Route,
    wire::{PROTOCOL, Request},
};
use crate::Options;

/// How long a token can be used to connect.
pub(super) const LIFETIME_SECONDS: i32 = 30;
/// How long a connection survives silence. A client behind a hidden window or a debugger stops
/// for half a minute and must still be connected afterwards.
pub(super) const TIMEOUT_SECONDS: i32 = 45;
/// Several for each player of the largest server.
const MAX_UNUSED: usize = 65_536;

/// Shared by the HTTP routes and the network thread. Times are the server's, in microseconds.
pub(crate) struct Tokens {
    /// Only this process issues tokens, so the key never leaves it.
    key: Key,
    /// Where players reach each socket.
    public: Vec<SocketAddr>,
    state: Mutex<State>,
}

struct State {
    next_id: u64,
    /// By id, and so oldest first.
    unused: BTreeMap<u64, Unused>,
    /// Each socket's connections and unused tokens.
    load: Vec<usize>,
}

struct Unused {
    socket: usize,
    expires: i64,
    /// Who first showed it. Nobody else may, since a request can be copied off the wire.
    holder: Option<Route>,
}

/// Why no token was issued.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NotIssued {
    #[error("{MAX_UNUSED} tokens are unused, which is the limit; try again in a few seconds")]
    TooMany,
    #[error(transparent)]
    Failed(#[from] netcode::Error),
}

impl Tokens {
    pub(crate) fn new(public: Vec<SocketAddr>) -> Self {
        Self {
            key: netcode::generate_key(),
            state: Mutex::new(State {
                next_id: 0,
                unused: BTreeMap::new(),
                load: vec![0; public.len()],
            }),
            public,
        }
    }

    /// A token, and the one address in it: that of the first socket with room, or else the least
    /// loaded. A socket never turns its tokens away, so a client has no other address to try.
    pub(crate) fn issue(
        &self,
        data: &UserData,
        now: i64,
    ) -> Result<([u8; CONNECT_TOKEN_BYTES], SocketAddr), NotIssued> {
        let mut state = self.state(now);
        if state.unused.len() >= MAX_UNUSED {
            return Err(NotIssued::TooMany);
        }
        let excess =
            |&socket: &usize| (state.load[socket] + 1).saturating_sub(Options::PLAYERS_PER_SOCKET);
        let socket = (0..self.public.len()).min_by_key(excess).unwrap_or(0);
        let id = state.next_id;
        state.next_id += 1;
        state.load[socket] += 1;
        let unused = Unused {
            socket,
            expires: now + i64::from(LIFETIME_SECONDS) * 1_000_000,
            holder: None,
        };
        state.unused.insert(id, unused);
        drop(state);

        let addresses = &[self.public[socket]];
        let token = netcode::generate_connect_token(
            addresses,
            addresses,
            LIFETIME_SECONDS,
            TIMEOUT_SECONDS,
            id,
            PROTOCOL,
            &self.key,
            data,
        )?;
        Ok((token, addresses[0]))
    }

    /// Opens a request, if its token is ours, unused, for this socket and not another client's.
    pub(super) fn accept(&self, route: Route, datagram: &mut [u8], now: i64) -> Option<Request> {
        let request = Request::open(datagram, &self.key)?;
        let mut state = self.state(now);
        let unused = state.unused.get_mut(&request.token)?;
        let is_holder =
            unused.socket == route.socket && *unused.holder.get_or_insert(route) == route;
        is_holder.then_some(request)
    }

    /// Uses a token up, unless it was used or has expired. Call `release` when its connection ends.
    pub(super) fn spend(&self, token: u64, now: i64) -> bool {
        self.state(now).unused.remove(&token).is_some()
    }

    pub(super) fn release(&self, route: Route, now: i64) {
        self.state(now).load[route.socket] -= 1;
    }

    /// Locks the state, and drops the tokens that have expired.
    fn state(&self, now: i64) -> MutexGuard<'_, State> {
        let mut guard = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let State { unused, load, .. } = &mut *guard;
        while let Some(oldest) = unused.first_entry()
            && oldest.get().expires <= now
        {
            load[oldest.remove().socket] -= 1;
        }
        guard
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_expires_after_thirty_seconds_and_frees_its_place() {
        let public = [1, 2].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
        let tokens = Tokens::new(public.into());
        let port_at = |now| tokens.issue(&[0; 256], now).unwrap().1.port();
        assert!((0..256).all(|_| port_at(0) == 1));
        assert_eq!(port_at(29_999_999), 2);
        assert!(tokens.spend(0, 29_999_999) && !tokens.spend(0, 29_999_999));
        assert!(!tokens.spend(1, 30_000_000));
        assert_eq!(port_at(30_000_000), 1);
    }
}
