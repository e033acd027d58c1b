#![doc = include_str!("../README.md")]

mod client;
mod clock_unit;
pub mod codec;
mod command;
mod config;
mod event;
mod message;
mod rejected;
mod server;
mod signal_kind;
mod tick;

pub use client::{Advance, ClientSession};
pub use clock_unit::UnitCheck;
pub use command::{Command, Stamped, Step};
pub use config::{Config, ConfigError, MAX_CATCH_UP, Policies};
pub use event::{Cheat, Event, Interval, Warning};
pub use message::{
    Feedback, Header, InputPacket, MAX_COMMANDS, Probe, Settings, Start, Update, WorldTotals,
};
pub use rejected::Rejected;
pub use server::{ObservedSession, PreparedPolicies, ServerSession};
pub use signal_kind::is_steady;
pub use slackline_throttle::{
    ClientTime, CommandNumber, Hint, Micros, Offset, Pacing, PredictWhen, Response, ServerTime,
    Timing,
};
pub use tick::{Tick, TickClock};
