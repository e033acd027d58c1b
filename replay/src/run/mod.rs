//! The replay model: a client, a link and the server's throttle in virtual time.
//!
//! ```
//! use slackline_replay::{Trace, run::{Settings, run}};
//! use slackline_throttle::Micros;
//!
//! let rows = (0..2000).map(|row| (Micros::millis(row * 10), Some(Micros::millis(30))));
//! let trace = Trace::from_rows(rows)?;
//! let score = run(&trace, &"fixed:margin=2".parse()?, &Settings::default(), &mut ())?;
//! assert_eq!(score.starved_share(), 0.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod frames;
mod hindsight;
mod link;
mod observer;
mod runner;
mod score;
mod server;
mod settings;
mod strategy;
#[cfg(test)]
mod tests;

pub use frames::Frames;
pub use hindsight::HINDSIGHT_LIMIT;
pub use observer::Observer;
pub use runner::Runner;
pub use score::Score;
pub use settings::Settings;
pub use strategy::Strategy;

use slackline_throttle::{Micros, Pacing};

use crate::Trace;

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
        /// [`Settings::warm_up`].
        warm_up: Micros,
        /// [`Settings::tail`].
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
    /// A setting is outside its range; the text names both.
    #[error("{0}")]
    Setting(String),
    /// The trace is beyond [`HINDSIGHT_LIMIT`].
    #[error(
        "hindsight takes at most 2 hours and 2,000,000 frames; cut the trace, or leave hindsight out"
    )]
    TooLongForHindsight,
}

/// Plays `trace` under `strategy` and scores it. `&mut ()` is an observer that ignores everything.
pub fn run(
    trace: &Trace,
    strategy: &Strategy,
    settings: &Settings,
    observer: &mut impl Observer,
) -> Result<Score, RunError> {
    let floor = settings.floor.unwrap_or(trace.floor());
    settings.check(floor)?;
    let scored = settings.scored_commands(trace.end())?;
    let (mut runner, path) = match strategy {
        Strategy::Policy(policy) => (Runner::new(policy, settings, floor)?, Vec::new()),
        Strategy::Hindsight if settings.pacing != Pacing::Frame => {
            let why = "hindsight plans one offset a frame, so it needs frame pacing";
            return Err(RunError::Setting(why.to_owned()));
        }
        Strategy::Hindsight => {
            let path = hindsight::plan(trace, settings, floor, &scored)?;
            (Runner::unthrottled(settings, floor), path)
        }
    };
    runner.score_until(*scored.end());

    let mut path = path.into_iter();
    let mut link = link::Cursor::new(trace);
    for time in settings.frames.times(trace) {
        if let Some(offset) = path.next() {
            runner.steer(offset);
        }
        runner.frame(time, |sent| link.fate_at(sent), observer);
    }
    let score = runner.finish(trace.end(), observer);
    if score.commands == 0 {
        return Err(RunError::NothingScored);
    }
    Ok(score)
}
