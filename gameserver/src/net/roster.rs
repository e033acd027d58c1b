//! Who is connected, and whether there is room for one more.

use std::{
    collections::HashMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use super::Seat;

/// Shared by the network thread, which changes it, and the HTTP routes. The tick never locks it.
pub(crate) struct Roster {
    seats: Mutex<HashMap<String, Seat>>,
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

impl Roster {
    pub(crate) fn new(max_players: usize) -> Self {
        Self {
            seats: Mutex::default(),
            max_players,
            draining: AtomicBool::new(false),
        }
    }

    pub(crate) fn players(&self) -> usize {
        self.seats().len()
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
        let seats = self.seats();
        if seats.contains_key(player) {
            Ok(())
        } else if self.is_draining() {
            Err(Closed::Draining)
        } else if seats.len() >= self.max_players {
            Err(Closed::Full)
        } else {
            Ok(())
        }
    }

    /// Seats the player, and returns the connection that this one replaces.
    pub(crate) fn admit(&self, player: &str, seat: Seat) -> Result<Option<Seat>, Closed> {
        self.check(player)?;
        Ok(self.seats().insert(player.to_owned(), seat))
    }

    pub(crate) fn release(&self, player: &str, seat: Seat) {
        let mut seats = self.seats();
        if seats.get(player) == Some(&seat) {
            seats.remove(player);
        }
    }

    fn seats(&self) -> MutexGuard<'_, HashMap<String, Seat>> {
        self.seats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
