//! The game server on UDP, its HTTP routes, and bots.
//!
//! A [`Server`] has three threads. The *network* thread owns the sockets and stamps each packet on
//! arrival. The *tick* runs the game on its own deadline. The *reporter* turns the tick's notes
//! into rows, metrics, recordings and shadow scores, and hands them to a
//! [`Sink`](slackline_rows::Sink). Nothing here knows a database.

mod bots;
mod clock;
mod http;
mod metrics;
mod net;
mod options;
mod relay;
mod reporting;
mod server;
mod shared;
mod tick;
mod user_data;
#[cfg(test)]
mod virtual_time;

pub use bots::{Bot, BotError, BotStatus, Bots};
pub use options::{Options, StartError};
pub use server::Server;
