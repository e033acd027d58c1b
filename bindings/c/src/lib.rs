//! The C interface: the throttle, experiments and telemetry, for a game server of your own.
//!
//! `include/slackline.h` is generated from this crate, and states what callers must keep to.
//!
//! ```text
//! tick:    player ─ notes →  scribe's thread → pipeline → ingest service
//!                 ← arms ──        ↑ rules ← feed's thread ←──┘
//! ```
//!
//! The tick touches only the player's own memory and two wait-free rings. Whatever must be built
//! or freed for it is built and freed on the scribe's thread.

#![allow(unsafe_code, reason = "C hands over raw pointers")]
#![allow(clippy::missing_safety_doc, reason = "the header says it once")]
#![allow(clippy::result_large_err, reason = "a box would allocate on the tick")]

#[cfg(panic = "abort")]
compile_error!("this library catches its panics, so it must be built with panic = \"unwind\"");

mod arguments;
mod client;
mod error;
mod layout;
mod options;
mod packet;
mod placing;
mod player;
mod scribe;
mod server;
mod store;
mod warnings;

pub use client::*;
pub use error::{SlacklineMessage, SlacklineStatus};
pub use layout::*;
pub use options::*;
pub use packet::*;
pub use placing::{SlacklineAssignment, SlacklineEnrollment};
pub use player::*;
pub use server::*;
pub use warnings::*;

/// What the header promises of threads.
const _: () = {
    const fn may_move<T: Send>() {}
    const fn may_be_shared<T: Send + Sync>() {}
    may_move::<SlacklineClient>();
    may_move::<SlacklinePlayer>();
    may_be_shared::<SlacklineServer>();
};
