//! The game server on UDP, its HTTP routes, and bots.
//!
//! A [`Server`] has three threads. The *network* thread owns the sockets and stamps each packet on
//! arrival. The *tick* runs the game on its own deadline. The *scribe* turns what the tick notes
//! into rows, metrics, recordings and shadow scores, and hands them to a
//! [`Sink`](slackline_rows::Sink). Nothing here knows a database.

mod bots;
mod clock;
mod http;
mod metrics;
mod net;
mod options;
mod player;
mod relay;
mod rules;
mod scribe;
mod secret;
mod server;
mod tick;
#[cfg(test)]
mod virtual_time;

pub use bots::{Bot, BotError, BotStatus, Bots, Link};
pub use options::{Options, StartError};
pub use player::Player;
pub use rules::{DEFAULT_POLICY, Rules};
pub use secret::{BadSecret, Secret};
pub use server::Server;
