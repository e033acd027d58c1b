//! The demo game: an arena and two vehicles, played over `slackline-session`.
//!
//! Nothing here reads a clock or opens a socket. A host feeds a [`Server`] or a [`Client`] the time
//! and the packets that came, and sends what comes out. [`harness`] is such a host in virtual time:
//!
//! ```
//! use slackline_game::harness::{Harness, Player};
//! use slackline_game::{Policies, ServerConfig};
//! use slackline_throttle::{Micros, ServerTime};
//!
//! let mut game = Harness::new(ServerConfig::default(), ServerTime::ZERO)?;
//! let policies = Policies::new("fixed:window=1s,margin=2".parse()?);
//! let player = game.join(Player::behind(Micros::millis(30), Micros::millis(30)), &policies)?;
//! game.run_for(Micros::millis(20_000));
//!
//! let counters = game.log(player).total();
//! assert!(counters.commands > 900 && counters.starved() == 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod arena;
mod client;
pub mod harness;
mod input;
pub mod lab;
mod mode;
mod pilot;
mod server;
mod snapshot;
pub mod vehicles;
mod wire;

pub use arena::Body;
pub use client::{Client, View};
pub use input::{Input, Stance};
pub use mode::{Mode, UnknownMode};
pub use pilot::Pilot;
pub use server::{
    ClientId, Commit, Host, JoinError, MatchId, MatchState, Refused, Server, ServerConfig, Source,
    TickReport,
};
pub use slackline_session::{ConfigError, Policies};
pub use snapshot::MAX_SEATS;
