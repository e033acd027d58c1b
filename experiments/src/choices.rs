//! The settings of an experiment that take one of a few names.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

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

/// What an arm is judged by. Lower is better for all of them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    /// Mean buffering plus the price of each starved command, in milliseconds.
    Cost,
    /// The share of commands that had not arrived when due.
    Starved,
    /// The share of commands that were extrapolated.
    Extrapolated,
    /// The share of commands that were predicted.
    Predicted,
    /// Mispredictions per command.
    Mispredicted,
    /// A command's mean wait on the server, in milliseconds.
    Buffering,
    /// Mean absolute change of the offset per unit of time.
    Dilation,
    /// The client's mean interpolation buffering, in milliseconds.
    WorldBuffering,
    /// The share of time that the client spent extrapolating other players.
    WorldExtrapolated,
}

impl Metric {
    /// True for milliseconds, false for a share.
    pub fn in_ms(self) -> bool {
        matches!(self, Self::Cost | Self::Buffering | Self::WorldBuffering)
    }

    /// A difference in this metric with its unit: "2.50 ms" or "1.20 points".
    pub(crate) fn format_difference(self, difference: f64) -> String {
        if self.in_ms() {
            format!("{difference:.2} ms")
        } else {
            format!("{:.2} points", difference * 100.0)
        }
    }
}
