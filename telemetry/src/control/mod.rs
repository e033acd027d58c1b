//! Stored experiments, the audit trail, guardrails and the admin API.
//!
//! Every change, from the command line, the API, a watched file or a guardrail, goes through
//! [`Store`] and becomes a new version. A game server follows [`Store::source`].

mod api;
mod error;
mod file;
mod guardrails;
mod source;
mod store;

pub use api::router;
pub use error::Error;
pub use file::read_file;
pub use slackline_fleet::Snapshot;
pub use store::{
    AuditEntry, Author, Evidence, Outcome, Phase, PhaseState, Query, ServerVersion, Store,
};
