//! Stored experiments, the audit trail, guardrails and the admin API.
//!
//! Every change, from the command line, the API, a watched file or a guardrail, goes through
//! [`Store`] and becomes a new version. A game server follows [`Store::source`].

mod api;
mod evidence;
mod forget;
mod guardrails;
mod history;
mod phases;
mod players;
mod promotion;
mod publish;
mod recent;
mod recovery;
mod request;
mod source;
mod store;
mod write;

pub use api::router;
pub use evidence::{Evidence, Query};
pub use history::{AuditEntry, Phase, ServerVersion};
pub use slackline_experiments::readout::scope::PhaseState;
pub use slackline_fleet::Snapshot;
pub use store::Store;
pub use write::{Author, Outcome};
pub(crate) use {
    players::remember,
    publish::{Audience, Published},
    source::Reports,
};
