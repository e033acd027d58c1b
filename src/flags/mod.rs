//! Groups of flags that several commands share, and the parsers of their values.

pub mod archive;
pub mod database;
pub mod delivery;
pub mod game;
pub mod links;
pub mod recordings;
pub mod replay_model;
pub mod statistics;
pub mod time_range;
pub mod timing;
pub mod tls;
pub mod traces;
pub mod values;
