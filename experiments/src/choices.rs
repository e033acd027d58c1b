//! The settings of an experiment that take one of a few names.

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

/// Whether an experiment enrols players.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    /// It enrols players.
    Running,
    /// It enrols nobody, and can go on in the same phase.
    Paused,
    /// It is over, and frees its part of a layer.
    Stopped,
}

/// What is assigned to an arm, and therefore what is analysed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    /// Each player on their own.
    Player,
    /// A whole match, since its players see each other's errors.
    Match,
}

impl Unit {
    /// "players" or "matches".
    pub fn plural(self) -> &'static str {
        match self {
            Self::Player => "players",
            Self::Match => "matches",
        }
    }
}

/// Who picks the arm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AssignedBy {
    /// Slackline, by hashing the unit's id.
    Hash,
    /// Another system, which names the arm when the player joins.
    Outside,
}
