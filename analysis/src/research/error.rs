//! Why captures could not be loaded or replayed.

use slackline_replay::{ReadError, run::RunError};
use slackline_throttle::PolicyError;

/// Bad input to a replay. Its text begins with the file, the trace or the option at fault.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file with this name gave no capture.
    #[error("{0}: {1}")]
    Read(String, ReadError),
    /// The trace with this name cannot be replayed.
    #[error("{0}: {1}")]
    Run(String, RunError),
    /// This text is no policy, or its model cannot be loaded.
    #[error("policy {0:?}: {1}")]
    Policy(String, PolicyError),
    /// An argument does not fit the others, or is past a limit.
    #[error("{place}: {problem}")]
    Invalid {
        /// The file or the option.
        place: String,
        /// What is wrong, and the fix.
        problem: String,
    },
    /// The progress callback asked to stop.
    #[error("the replay was stopped")]
    Cancelled,
}

impl LoadError {
    /// An [`Invalid`](Self::Invalid) argument.
    pub fn new(place: impl ToString, problem: impl ToString) -> Self {
        let (place, problem) = (place.to_string(), problem.to_string());
        Self::Invalid { place, problem }
    }
}
