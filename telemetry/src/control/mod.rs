//! Stored experiments, the audit trail, guardrails and the admin API.
//!
//! Every change, from the command line, the API, a watched file or a guardrail, goes through
//! [`Store`] and becomes a new version. A game server holds a [`Follower`].

mod api;
mod error;
mod file;
mod follow;
mod guardrails;
mod store;

pub use api::router;
pub use error::Error;
pub use file::read_file;
pub use follow::{FollowOptions, Follower};
pub use store::{
    AuditEntry, Author, Evidence, Outcome, Phase, PhaseState, Query, ServerVersion, Snapshot, Store,
};
