//! What the bots' threads report.

use std::sync::{
    Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

/// Why a bot is not playing. It keeps trying.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BotError {
    /// The server is down, full or draining, which may pass.
    #[error("{url}: {why}")]
    Unavailable {
        /// Where the token was asked for.
        url: String,
        /// What the server or the system said.
        why: String,
    },
    /// The server will not give this bot a token, however often it asks.
    #[error("{url}: {why}")]
    Refused {
        /// Where the token was asked for.
        url: String,
        /// What the server said.
        why: String,
    },
    /// The server gave a token, but took no connection over UDP.
    #[error("{url} gave a token but took no UDP connection; check its --public-ip and firewall")]
    Silent {
        /// The server's HTTP address.
        url: String,
    },
    /// The system gave no socket.
    #[error("cannot open a bot's socket: {0}")]
    Socket(String),
}

/// How the bots are doing.
#[derive(Clone, Debug, Default)]
pub struct BotStatus {
    /// Bots that are in a match now.
    pub playing: usize,
    /// Bots that have been in one at some time.
    pub joined: usize,
    /// Connections that the server ended, or that fell silent.
    pub disconnects: u64,
    /// The latest thing that kept a bot out.
    pub last_error: Option<BotError>,
}

#[derive(Default)]
pub(super) struct Shared {
    pub stopping: AtomicBool,
    status: Mutex<BotStatus>,
}

impl Shared {
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    pub fn status(&self) -> MutexGuard<'_, BotStatus> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
