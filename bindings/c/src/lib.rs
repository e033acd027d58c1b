//! The C interface: the throttle, experiments and telemetry, for a game server of your own.
//!
//! `include/slackline.h` is generated from this crate, and states what callers must keep to.
//! The threads behind it are those of `slackline_fleet::Server`.

#![allow(unsafe_code, reason = "C hands over raw pointers")]
#![allow(clippy::missing_safety_doc, reason = "the header says it once")]
#![allow(clippy::result_large_err, reason = "a box would allocate on the tick")]

#[cfg(panic = "abort")]
compile_error!("this library catches its panics, so it must be built with panic = \"unwind\"");

mod arguments;
mod assignment;
mod client;
mod clock_check;
mod codec;
mod connection;
mod error;
mod layout;
mod observed;
mod options;
mod outcome;
mod packet;
mod player;
mod server;
mod store;
mod tick;
mod warnings;
mod world;

pub use assignment::{SlacklineAssignment, SlacklineEnrollment};
pub use client::*;
pub use error::{SlacklineMessage, SlacklineStatus};
pub use layout::*;
pub use observed::*;
pub use options::*;
pub use outcome::*;
pub use packet::*;
pub use player::*;
pub use server::*;
pub use tick::*;
pub use warnings::*;
pub use world::*;

/// What the header promises of threads.
const _: () = {
    const fn may_move<T: Send>() {}
    const fn may_be_shared<T: Send + Sync>() {}
    may_move::<SlacklineClient>();
    may_move::<SlacklineObserved>();
    may_move::<SlacklinePlayer>();
    may_be_shared::<SlacklineServer>();
};
