//! Groups of flags that several commands share, and the parsers of their values.

#[cfg(unix)]
pub mod archive;
#[cfg(unix)]
pub mod database;
#[cfg(unix)]
pub mod delivery;
#[cfg(unix)]
pub mod game;
#[cfg(unix)]
pub mod links;
#[cfg(unix)]
pub mod recordings;
pub mod replay_model;
pub mod statistics;
#[cfg(unix)]
pub mod time_range;
#[cfg(unix)]
pub mod timing;
#[cfg(unix)]
pub mod tls;
pub mod traces;
pub mod values;
