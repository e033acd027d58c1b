//! The replay model: a client, a link and a server session in virtual time.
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

mod cursor;
mod embedded;
mod error;
mod frames;
mod hindsight;
mod hinted;
mod observer;
mod runner;
mod score;
mod settings;
mod strategy;
#[cfg(test)]
mod tests;

pub use error::RunError;
pub use frames::Frames;
pub use hindsight::HINDSIGHT_LIMIT;
pub use observer::Observer;
pub use runner::Runner;
pub use score::Score;
pub use settings::Settings;
pub use strategy::Strategy;

use crate::Trace;

/// Plays `trace` under `strategy` and scores it. `&mut ()` is an observer that ignores everything.
/// The policy runs as [`Settings::priced`] gives it.
///
/// # Errors
/// If a setting is out of range, or the trace is too short to score or too long for hindsight.
pub fn run(
    trace: &Trace,
    strategy: &Strategy,
    settings: &Settings,
    observer: &mut impl Observer,
) -> Result<Score, RunError> {
    let floor = settings.floor.unwrap_or(trace.floor());
    settings.check(floor)?;
    let scored = settings.scored_commands(trace.end())?;
    let score = match strategy {
        Strategy::Hindsight if settings.client.is_some() => {
            return Err(RunError::HindsightWithClient);
        }
        Strategy::Hindsight => hindsight::run(trace, settings, floor, &scored, observer)?,
        Strategy::Policy(policy) => {
            let mut runner = Runner::new(&settings.priced(policy), settings, floor)?;
            runner.score_until(*scored.end());
            let mut link = cursor::Cursor::new(trace);
            for time in settings.frames.times(trace) {
                runner.frame(time, |sent| link.fate_at(sent), observer);
            }
            runner.finish(trace.end(), observer)
        }
    };
    if score.commands == 0 {
        return Err(RunError::NothingScored);
    }
    Ok(score)
}
