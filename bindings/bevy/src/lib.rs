#![cfg_attr(all(feature = "client", feature = "server"), doc = include_str!("../README.md"))]
#![cfg_attr(
    not(all(feature = "client", feature = "server")),
    doc = "Bevy plugins for Slackline. Turn on the feature `client`, `server` or both."
)]
#![cfg(any(feature = "client", feature = "server"))]

mod buttons;
#[cfg(feature = "client")]
mod client;
mod fixed;
#[cfg(feature = "server")]
mod server;

pub use buttons::Buttons;
#[cfg(feature = "client")]
pub use client::{Client, ClientPlugin, Controls, Predicted};
#[cfg(feature = "server")]
pub use server::{Connection, Server, ServerPlugin};
#[cfg(feature = "server")]
pub use slackline_fleet::{self as fleet, Player, ServerOptions};
pub use slackline_session::{self as session, Config, Step};
