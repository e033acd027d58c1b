//! Why a run was refused.

use slackline_session::ConfigError;
use slackline_throttle::{Micros, OutOfRange};

/// Why a run was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RunError {
    /// No command would be scored.
    #[error(
        "the trace is too short: it lasts {:.0} ms, and commands are scored from {:.0} ms until \
         {:.0} ms before the end; record for longer, or pass --time-unit s if its times are \
         seconds",
        length.ms(), warm_up.ms(), tail.ms()
    )]
    TooShort {
        /// The trace's length.
        length: Micros,
        /// The unscored time at its start.
        warm_up: Micros,
        /// The unscored time at its end.
        tail: Micros,
    },
    /// The client's clock started past the last command that is scored.
    #[error(
        "no command was scored: the client starts further ahead than the trace is long. If its \
         delays are not milliseconds, pass --delay-unit; otherwise lower --floor or --start"
    )]
    NothingScored,
    /// The policy names a model that it has not been given.
    #[error("the model {0:?} has not been loaded")]
    MissingModel(String),
    /// The policy is `game`, and the settings name no client.
    #[error(
        "the policy game is a game's own controller, so say how its client obeys hints, as with --client ddnet"
    )]
    GameNeedsClient,
    /// Hindsight was asked for, with a client that obeys hints.
    #[error("hindsight is a bound only for Slackline's own client; leave it or --client out")]
    HindsightWithClient,
    /// A setting is outside its range.
    #[error(transparent)]
    Setting(#[from] ConfigError),
    /// The client's frames have no length, or are too short.
    #[error("frame times must be above 0, and on average at least 0.2 ms")]
    FramesTooShort,
    /// The trace is beyond [`HINDSIGHT_LIMIT`](super::HINDSIGHT_LIMIT).
    #[error(
        "hindsight takes at most 2 hours, and 2,000,000 frames or commands (or rows, under deadline \
         pacing); cut the trace, or leave hindsight out"
    )]
    TooLongForHindsight,
}

impl From<OutOfRange> for RunError {
    fn from(error: OutOfRange) -> Self {
        Self::Setting(error.into())
    }
}
