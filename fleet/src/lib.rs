//! What a game server needs to join a fleet without a database.
//!
//! ```text
//! ingest service → Feed → Rules → a player's policy and labels
//! tick → Pipeline → spool on disk → Client → ingest service
//! ```
//!
//! Slackline's own server and the C library both run this code.

mod client;
mod error;
mod exposures;
mod feed;
mod health;
mod pipeline;
mod receipt;
mod rules;
mod spool;

pub use client::Client;
pub use error::Error;
pub use exposures::Exposures;
pub use feed::Feed;
pub use health::Health;
pub use pipeline::{Destination, Limits, Pipeline};
pub use receipt::{Receipt, Refusal};
pub use rules::{DEFAULT_POLICY, Placement, Rules};

/// What the other end of the routes, in Slackline's other crates, shares with this one.
#[doc(hidden)]
pub mod wire {
    pub use crate::client::{ROUTE, UNKNOWN_KEYS, check_token};
    pub use crate::error::{At, blocking};
    pub use crate::feed::{Document, EXPERIMENTS_ROUTE, replace_file};
    pub use crate::spool::{MAX_BATCH_BYTES, salvage, unpack};
}
