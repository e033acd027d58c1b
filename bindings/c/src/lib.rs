//! The C interface: the throttle, experiments and telemetry, for a game server of your own.
//!
//! `include/slackline.h` is generated from this crate, and states what callers must keep to.
//! The threads behind it are those of `slackline_fleet::Server`.
//!
//! `client/Cargo.toml` builds the same source without the feature `server`, as the client library.

#![allow(unsafe_code, reason = "C hands over raw pointers")]
#![allow(clippy::missing_safety_doc, reason = "the header says it once")]
#![allow(clippy::result_large_err, reason = "a box would allocate on the tick")]
#![cfg_attr(
    not(feature = "server"),
    allow(dead_code, reason = "both halves share the packets' code")
)]

#[cfg(panic = "abort")]
compile_error!("this library catches its panics, so it must be built with panic = \"unwind\"");

mod arguments;
mod client;
mod codec;
mod error;
mod layout;
mod packet;
#[cfg(feature = "server")]
mod server;
mod timing;
mod world;

pub use client::*;
pub use error::{SlacklineMessage, SlacklineStatus};
pub use layout::*;
pub use packet::*;
#[cfg(feature = "server")]
pub use server::*;
pub use timing::*;
pub use world::*;
