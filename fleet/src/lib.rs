//! What a game server needs to join a fleet, with no database of its own.
//!
//! ```text
//! experiment file, ingest service or database → follow → Assigner → a player's policies and labels
//! a session's events → Reporter → Pipeline → spool on disk → ingest service or database
//! ```
//!
//! A game of your own starts from [`Server`], which the C library wraps. [`Client`] is the way to the
//! ingest service; `slackline-telemetry` adds Postgres as a [`Source`] and a [`Destination`].

mod assigner;
mod calendar;
mod client;
mod client_kind;
mod error;
mod follow;
mod health;
mod models;
mod open_row;
mod outcomes;
mod pipeline;
mod player;
pub mod protocol;
mod proxy;
mod report;
mod reporter;
mod server;
pub mod spool;
mod task;
mod trust;

pub use assigner::{Assigner, DEFAULT_POLICY, ServerInfo};
pub use calendar::Calendar;
pub use client::Client;
pub use client_kind::ClientKind;
pub use error::{Error, PathContext};
pub use follow::{FollowOptions, FollowerThread, Snapshot, Source, follow, read_experiments};
pub use health::{Health, TickSample};
pub use models::ModelFiles;
pub use outcomes::{declared_outcomes, outcome_now};
pub use pipeline::{Destination, Limits, Pipeline};
pub use player::Player;
pub use report::{
    PlayerReport, RecordingFolder, Sampler, Sampling, ServerReporter, TICK_BUCKETS, register,
};
pub use reporter::Reporter;
pub use server::{Joined, ObservedPlayer, PlayerHandle, Server, ServerOptions, Session, Status};
pub use slackline_rows::Outcome;
pub use task::blocking;
pub use trust::Trust;
