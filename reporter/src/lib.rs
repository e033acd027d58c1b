//! A server's decisions about experiments and rows, with no clock, thread or socket.
//!
//! ```text
//! experiments → Assigner → a player's policies and labels
//! a session's events → Reporter → records
//! a server's ticks → Health → records
//! ```
//!
//! `slackline-fleet` re-exports all of it, and adds the threads that follow experiments and deliver
//! records. The npm package runs it as WebAssembly.

mod assigner;
mod calendar;
mod client_kind;
mod health;
mod open_row;
mod player;
pub mod protocol;
mod reporter;

pub use assigner::{Assigner, DEFAULT_POLICY, ServerInfo};
pub use calendar::Calendar;
pub use client_kind::ClientKind;
pub use health::{Health, TickSample};
pub use player::Player;
pub use reporter::Reporter;
