//! Why the lab cannot run something.

use slackline_throttle::OutOfRange;

use crate::{ConfigError, JoinError};

/// A name or a setting that the lab cannot run with.
#[derive(Debug, thiserror::Error)]
pub enum LabError {
    /// A setting of the link or the clients is outside its range.
    #[error(transparent)]
    Setting(OutOfRange),
    /// The server refused its configuration.
    #[error(transparent)]
    Server(#[from] ConfigError),
    /// The server refused a player.
    #[error(transparent)]
    Join(#[from] JoinError),
    /// No test or scene has this name.
    #[error("there is no test {name:?}; expected one of {}", expected.join(", "))]
    Unknown {
        /// The name that was given.
        name: String,
        /// The names that exist.
        expected: Vec<String>,
    },
    /// A playback was asked for of a repeat (the first number) that is not among so many.
    #[error("no such repeat: {0}; expected 1 to {1}")]
    NoSuchRepeat(u32, u32),
    /// A playback of the named test was asked for without prediction.
    #[error("{0} always runs with prediction; leave it on, or choose a scene")]
    NeedsPrediction(&'static str),
}
