//! Issues netcode connect tokens for this server's sockets.

use std::{
    net::{IpAddr, SocketAddr},
    sync::atomic::{AtomicU64, Ordering},
};

use netcode::{CONNECT_TOKEN_BYTES, Key, UserData};

use super::PROTOCOL;

/// How long a token can be used to connect.
const LIFETIME_SECONDS: i32 = 30;
/// How long a connection survives silence. A client behind a hidden window or a debugger stops
/// for half a minute and must still be connected afterwards.
const TIMEOUT_SECONDS: i32 = 45;

pub(crate) struct TokenIssuer {
    key: Key,
    bound: Vec<SocketAddr>,
    public: Vec<SocketAddr>,
    issued: AtomicU64,
}

impl TokenIssuer {
    pub(crate) fn new(key: Key, bound: Vec<SocketAddr>, public_ip: IpAddr) -> Self {
        let public = bound
            .iter()
            .map(|at| SocketAddr::new(public_ip, at.port()))
            .collect();
        Self {
            key,
            bound,
            public,
            issued: AtomicU64::new(0),
        }
    }

    pub(crate) fn public_addresses(&self) -> &[SocketAddr] {
        &self.public
    }

    /// Each token starts at the next socket and lists all the others, which a client tries in
    /// turn when one is full.
    pub(crate) fn issue(
        &self,
        data: &UserData,
    ) -> Result<[u8; CONNECT_TOKEN_BYTES], netcode::Error> {
        // netcode refuses a second connection under one client id until the first times out. A
        // player whose address changed must not wait for that, so the id names the token.
        let id = self.issued.fetch_add(1, Ordering::Relaxed);
        let from_next = |addresses: &[SocketAddr]| {
            let mut addresses = addresses.to_vec();
            addresses.rotate_left(id as usize % self.bound.len());
            addresses
        };
        netcode::generate_connect_token(
            &from_next(&self.public),
            &from_next(&self.bound),
            LIFETIME_SECONDS,
            TIMEOUT_SECONDS,
            id,
            PROTOCOL,
            &self.key,
            data,
        )
    }
}
