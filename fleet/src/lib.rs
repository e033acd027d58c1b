//! What a game server needs to join a fleet, with no database of its own.
//!
//! ```text
//! experiment file, ingest service or database → follow → Assigner → a player's policies and labels
//! a session's events → Reporter → Pipeline → spool on disk → ingest service or database
//! ```
//!
//! A game of your own starts from [`Server`], which the C library wraps. [`Client`] is the way to the
//! ingest service; `slackline-telemetry` adds Postgres as a [`Source`] and a [`Destination`].

mod calendar;
mod client;
mod error;
mod follow;
mod models;
mod outcomes;
mod pipeline;
mod proxy;
mod report;
mod server;
pub mod spool;
mod task;
mod trust;

pub use calendar::calendar_at;
pub use client::Client;
pub use error::{Error, PathContext};
pub use follow::{FollowOptions, FollowerThread, Snapshot, Source, follow, read_experiments};
pub use models::ModelFiles;
pub use outcomes::{declared_outcomes, outcome_now};
pub use pipeline::{Destination, Limits, Pipeline};
pub use report::{
    PlayerReport, RecordingFolder, Sampler, Sampling, ServerReporter, TICK_BUCKETS, register,
};
pub use server::{Joined, ObservedPlayer, PlayerHandle, Server, ServerOptions, Session, Status};
pub use slackline_reporter::*;
pub use slackline_rows::Outcome;
pub use task::blocking;
pub use trust::Trust;
