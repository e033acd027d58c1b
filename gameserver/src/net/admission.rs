//! Who is connected, and whether there is room for one more.

use std::{
    collections::HashMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use super::messages::ConnectionId;

/// Shared by the network thread, which changes it, and the HTTP routes. The tick never locks it.
pub(crate) struct Admission {
    connected: Mutex<HashMap<String, ConnectionId>>,
    max_players: usize,
    draining: AtomicBool,
}

/// Why a player cannot join now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Closed {
    #[error("the server is full; try another, or start it with a higher --max-players")]
    Full,
    #[error("the server is shutting down; try another")]
    Draining,
}

impl Admission {
    pub(crate) fn new(max_players: usize) -> Self {
        Self {
            connected: Mutex::default(),
            max_players,
            draining: AtomicBool::new(false),
        }
    }

    pub(crate) fn players(&self) -> usize {
        self.connected().len()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.players() >= self.max_players
    }

    pub(crate) fn drain(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Relaxed)
    }

    /// A player who is here already may always come again: their address may have changed.
    pub(crate) fn check(&self, player: &str) -> Result<(), Closed> {
        let connected = self.connected();
        if connected.contains_key(player) {
            Ok(())
        } else if self.is_draining() {
            Err(Closed::Draining)
        } else if connected.len() >= self.max_players {
            Err(Closed::Full)
        } else {
            Ok(())
        }
    }

    /// Admits a player who passed [`check`](Self::check), and returns the connection that this one
    /// replaces.
    pub(crate) fn admit(&self, player: &str, id: ConnectionId) -> Option<ConnectionId> {
        self.connected().insert(player.to_owned(), id)
    }

    pub(crate) fn release(&self, player: &str, id: ConnectionId) {
        let mut connected = self.connected();
        if connected.get(player) == Some(&id) {
            connected.remove(player);
        }
    }

    fn connected(&self) -> MutexGuard<'_, HashMap<String, ConnectionId>> {
        self.connected
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
