//! Stored experiments, the audit trail, guardrails and the admin API.
//!
//! Every change, from the command line, the API, a watched file or a guardrail, goes through
//! [`Store`] and becomes a new version. A game server follows [`Store::source`].

mod api;
mod evidence;
mod guardrails;
mod history;
mod request;
mod source;
mod store;
mod write;

pub use api::router;
pub use evidence::{Evidence, Query};
pub use history::{AuditEntry, Phase, ServerVersion};
pub use slackline_experiments::readout::scope::PhaseState;
pub use slackline_fleet::Snapshot;
pub(crate) use source::Reports;
pub use store::Store;
pub use write::{Author, Outcome};
