//! What runs on a player's machine.

use slackline_rows::Subject;
use slackline_session::{Policies, Response};

use crate::{Assigner, Player};

/// What runs on a player's machine. It decides their arms, and how shadow policies are played.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClientKind {
    /// The session's client half.
    Embedded,
    /// The game's own client, which obeys hints in this way. With `None` it is only observed.
    Own(Option<Response>),
}

impl ClientKind {
    pub(crate) fn assign(
        self,
        assigner: &Assigner,
        player: &Player,
        match_id: &str,
        session: u64,
    ) -> (Policies, Subject) {
        match self {
            Self::Embedded => assigner.assign(player, match_id, session),
            Self::Own(it) => assigner.assign_observed(player, match_id, session, it.is_some()),
        }
    }
}
