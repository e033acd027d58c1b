//! What a game server needs to join a fleet, with no database of its own.
//!
//! ```text
//! experiment file, ingest service or database → follow → Rules → a player's policy and labels
//! tick → Pipeline → spool on disk → ingest service or database
//! ```
//!
//! Slackline's own server and the C library both run this code. [`Client`] is the way to the
//! ingest service; `slackline-telemetry` adds Postgres as a [`Source`] and a [`Destination`].

mod client;
mod error;
mod exposures;
mod feed;
mod follow;
mod health;
mod pipeline;
pub mod protocol;
mod rules;
pub mod spool;
mod task;

pub use client::Client;
pub use error::{Error, PathContext};
pub use exposures::Exposures;
pub use feed::Feed; // SHIM: use FollowerThread
pub use follow::{FollowOptions, FollowerThread, Snapshot, Source, follow, read_experiments};
pub use health::Health;
pub use pipeline::{Destination, Limits, Pipeline};
pub use rules::{DEFAULT_POLICY, Placement, Rules};
pub use spool as wire; // SHIM: use spool
pub use task::blocking;
