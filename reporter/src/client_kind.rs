//! The kinds of client that a server may have, and what each can run.

use slackline_experiments::{Arm, Experiment};
use slackline_throttle::{PolicySpec, Response};

/// What runs on a player's machine. It decides their arms, and how shadow policies are played.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClientKind {
    /// The session's client half.
    Embedded,
    /// The game's own client, which obeys hints in this way. With `None` it is only observed.
    Own(Option<Response>),
}

impl ClientKind {
    pub(crate) fn can_run(self, policy: &PolicySpec) -> bool {
        match self {
            Self::Embedded => !policy.is_game(),
            Self::Own(Some(_)) => true,
            Self::Own(None) => policy.is_game(),
        }
    }

    /// A client that could run only some arms joins none, or the arms would hold unlike players.
    pub(crate) fn can_join(self, experiment: &Experiment) -> bool {
        experiment.arms.iter().all(|Arm { settings, .. }| {
            let sets_client = settings.world_policy.is_some() || settings.pacing.is_some();
            let sets_server = settings.slew.is_some() || settings.predict_when.is_some();
            let can_take_settings = match self {
                Self::Embedded => true,
                Self::Own(Some(_)) => !sets_client,
                Self::Own(None) => !sets_client && !sets_server,
            };
            can_take_settings && settings.policy.iter().all(|it| self.can_run(it))
        })
    }
}
