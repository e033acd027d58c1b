//! One run, a frame at a time, with either kind of client.

use slackline_throttle::{CommandNumber, Micros, PolicySpec};

use super::{Observer, RunError, Score, Settings, embedded::EmbeddedRun, hinted::HintedRun};

/// A run whose link is given as it happens, as for a shadow policy. Its memory does not grow with
/// time. Of the [`Settings`], `floor`, `frames` and `tail` are left to the caller.
pub struct Runner(Run);

enum Run {
    Embedded(Box<EmbeddedRun>),
    Hinted(Box<HintedRun>),
}

/// Evaluates `$body` with `$run` bound to whichever kind of run this is.
macro_rules! either {
    ($kind:expr, $run:ident => $body:expr) => {
        match $kind {
            Run::Embedded($run) => $body,
            Run::Hinted($run) => $body,
        }
    };
}

impl Runner {
    /// A run that starts at time 0, on a link whose min delay is `floor`.
    ///
    /// # Errors
    /// If a setting is out of range, the policy lacks its model, or it is `game` and the settings
    /// name no client.
    pub fn new(policy: &PolicySpec, settings: &Settings, floor: Micros) -> Result<Self, RunError> {
        settings.check(floor)?;
        if let Some(path) = policy.missing_model() {
            return Err(RunError::MissingModel(path.to_owned()));
        }
        Ok(Self(match settings.client {
            Some(client) => Run::Hinted(HintedRun::new(client, policy, settings, floor)?.into()),
            None if policy.is_game() => return Err(RunError::GameNeedsClient),
            None => Run::Embedded(EmbeddedRun::new(policy, settings, floor)?.into()),
        }))
    }

    pub(super) fn score_until(&mut self, last: CommandNumber) {
        either!(&mut self.0, run => run.scored = *run.scored.start()..=last);
    }

    /// Plays everything up to the client's frame at `now`, and that frame. `link` gives the delay
    /// of a packet sent at a time, or `None` for a loss; under frame pacing it is asked once, about
    /// `now`. The work grows with the time since the last frame.
    pub fn frame(
        &mut self,
        now: Micros,
        link: impl FnMut(Micros) -> Option<Micros>,
        observer: &mut impl Observer,
    ) {
        either!(&mut self.0, run => run.frame(now, link, observer));
    }

    /// The score so far.
    pub fn score(&self) -> Score {
        either!(&self.0, run => run.score)
    }

    /// Runs the server up to `end`, and closes its open interval.
    pub fn finish(self, end: Micros, observer: &mut impl Observer) -> Score {
        either!(self.0, run => run.finish(end, observer))
    }
}
