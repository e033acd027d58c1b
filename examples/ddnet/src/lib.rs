//! Slackline in DDNet, with neither its server nor its clients changed. `README.md` says how to run it.

pub mod protocol;
pub mod proxy;
pub mod relay;
pub mod scripted;
