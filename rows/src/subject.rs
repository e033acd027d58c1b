//! Whom a record is about.

use serde::{Deserialize, Serialize};

/// A player on one connection, under one set of policies.
///
/// Records share it through an `Arc`. When an arm or a policy changes, close the window and make
/// a new subject, so that no row mixes two policies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Subject {
    /// The game server's name.
    pub server: String,
    /// Tells this connection from the server's others. Stored as the `bigint` with the same bits.
    pub session: u64,
    /// The player's real id. The database gets only its pseudonym.
    pub player: String,
    /// The match, unique across the fleet.
    pub match_id: String,
    /// The game's mode, for example `arena`; empty if the game names none.
    pub mode: String,
    /// For example `console` or `pc`.
    pub platform: String,
    /// Where the player is.
    pub region: String,
    /// The kind of link, for example `wifi`.
    pub connection: String,
    /// The client's build.
    pub build: String,
    /// Whether this is a bot or a simulation and not a person.
    pub simulated: bool,
    /// The command clock's policy.
    pub policy: String,
    /// The world clock's policy.
    pub world_policy: String,
    /// When the client really made and sent its commands.
    pub pacing: String,
    /// The prediction rule that ran: `run` or `late`. Empty in rows from before it was recorded.
    pub predict_when: String,
    /// The experiments that the player is in, the one that sets `policy` first.
    pub enrollments: Vec<Enrollment>,
}

impl Subject {
    /// How many experiments a player can be in at once.
    pub const MAX_ENROLLMENTS: usize = 8;
    /// The `pacing` of a game's own client, which runs none of Slackline's code.
    pub const GAME_PACING: &str = "game";
}

/// A player's place in one experiment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Enrollment {
    /// The experiment's name; never empty.
    pub experiment: String,
    /// Phases are analysed apart.
    pub phase: u32,
    /// The arm's name.
    pub arm: String,
    /// The cohort's name.
    pub cohort: String,
    /// Whether the arm was forced, which leaves the player out of the analysis.
    pub forced: bool,
    /// Whether the unit of assignment is the match and not the player.
    pub by_match: bool,
}

impl Enrollment {
    /// A place assigned by player, and not forced.
    pub fn new(
        experiment: impl Into<String>,
        phase: u32,
        arm: impl Into<String>,
        cohort: impl Into<String>,
    ) -> Self {
        Self {
            experiment: experiment.into(),
            phase,
            arm: arm.into(),
            cohort: cohort.into(),
            ..Self::default()
        }
    }
}
