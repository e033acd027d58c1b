//! The authoritative server.

mod config;
mod course;
mod host;
mod matches;
mod rewind;
mod seat;
mod state;

pub use config::ServerConfig;
pub use course::MatchState;
pub use host::{ClientId, Commit, Host, JoinError, MatchId, Refused, Source, TickReport};
pub use state::Server;
