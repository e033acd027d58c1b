//! Who a player is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use slackline_rows::MAX_TEXT_BYTES;

/// A player as the game's backend describes them: the body of `POST /token`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Player {
    /// The id that assignment hashes. A JSON integer stands for its decimal digits.
    #[serde(rename = "player", deserialize_with = "text_or_integer")]
    pub id: String,
    /// For example `console` or `pc`.
    #[serde(default = "unknown")]
    pub platform: String,
    /// For example `eu`.
    #[serde(default = "unknown")]
    pub region: String,
    /// For example `wired` or `wifi`.
    #[serde(default = "unknown")]
    pub connection: String,
    /// The client's version.
    #[serde(default = "unknown", deserialize_with = "text_or_integer")]
    pub build: String,
    /// Whether this is a bot; its rows are then marked as simulated.
    #[serde(default)]
    pub simulated: bool,
    /// Whether the client wants to make each command on its own deadline, apart from rendering.
    /// An arm or a default that sets the pacing wins.
    #[serde(default)]
    pub deadline_pacing: bool,
    /// Arms that an outside system chose, by experiment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub arms: BTreeMap<String, String>,
}

impl Player {
    /// A player of whom only the id is known.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            platform: unknown(),
            region: unknown(),
            connection: unknown(),
            build: unknown(),
            simulated: false,
            deadline_pacing: false,
            arms: BTreeMap::new(),
        }
    }

    /// Checks, before the player joins, the ids that their rows will carry.
    ///
    /// # Errors
    /// If the player's id is empty, or either is too long.
    pub fn check(&self, match_id: &str) -> Result<(), String> {
        if !(1..=MAX_TEXT_BYTES).contains(&self.id.len()) {
            Err(format!(
                "a player's id must have 1 to {MAX_TEXT_BYTES} bytes"
            ))
        } else if match_id.len() > MAX_TEXT_BYTES {
            Err(format!(
                "a match's id must have at most {MAX_TEXT_BYTES} bytes"
            ))
        } else {
            Ok(())
        }
    }

    /// Calls `assign` with this player in the borrowed form that assignment takes.
    pub fn describe<T>(
        &self,
        match_id: &str,
        assign: impl FnOnce(&slackline_experiments::Player<'_>) -> T,
    ) -> T {
        let outside: Vec<_> = self.arms.clone().into_iter().collect();
        assign(&slackline_experiments::Player {
            id: &self.id,
            match_id,
            platform: &self.platform,
            region: &self.region,
            connection: &self.connection,
            build: &self.build,
            outside: &outside,
        })
    }
}

fn unknown() -> String {
    "unknown".to_owned()
}

fn text_or_integer<'de, D: serde::Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    match serde_json::Value::deserialize(from)? {
        serde_json::Value::String(text) => Ok(text),
        serde_json::Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => Err(serde::de::Error::custom("expected text or a whole number")),
    }
}
