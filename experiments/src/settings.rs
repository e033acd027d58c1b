//! What an arm or a default sets for a player.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use slackline_throttle::{Pacing, PolicySpec, PredictWhen};

/// What an arm or a default sets. `None` leaves the choice to the next default, and in the end to
/// the server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The command clock's policy.
    #[serde(serialize_with = "to_text", deserialize_with = "from_text")]
    pub policy: Option<PolicySpec>,
    /// The policy of the client's world clock.
    #[serde(serialize_with = "to_text", deserialize_with = "from_text")]
    pub world_policy: Option<PolicySpec>,
    /// When the client makes its commands.
    #[serde(serialize_with = "to_text", deserialize_with = "from_text")]
    pub pacing: Option<Pacing>,
    /// The share by which the client's command clock may run fast or slow, from 0 to 0.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slew: Option<f64>,
    /// When the server stops waiting for a missing command and predicts it.
    #[serde(serialize_with = "to_text", deserialize_with = "from_text")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predict_when: Option<PredictWhen>,
}

fn to_text<S: Serializer>(value: &Option<impl ToString>, out: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(ToString::to_string).serialize(out)
}

fn from_text<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    text.map(|it| it.parse().map_err(Error::custom)).transpose()
}

impl Settings {
    /// The settings' keys in a file.
    pub(crate) const KEYS: &[&str] = &["policy", "world_policy", "pacing", "slew", "predict_when"];

    /// The value of one of the [`KEYS`](Self::KEYS), if it is set.
    pub(crate) fn get(&self, key: &str) -> Option<String> {
        match key {
            "policy" => self.policy.as_ref().map(ToString::to_string),
            "world_policy" => self.world_policy.as_ref().map(ToString::to_string),
            "pacing" => self.pacing.as_ref().map(ToString::to_string),
            "slew" => self.slew.as_ref().map(ToString::to_string),
            "predict_when" => self.predict_when.as_ref().map(ToString::to_string),
            _ => None,
        }
    }

    /// The name and the bytes of the model that the command policy holds.
    pub(crate) fn model(&self) -> Option<(&str, &[u8])> {
        let policy = self.policy.as_ref()?;
        policy.get("model").zip(policy.model_file())
    }

    /// Whether the command policy names a model and does not hold it.
    pub fn lacks_model(&self) -> bool {
        matches!(&self.policy, Some(policy) if policy.missing_model().is_some())
    }

    /// Whether the world clock's policy names a model, which clients cannot be given.
    pub fn has_world_model(&self) -> bool {
        matches!(&self.world_policy, Some(policy) if policy.get("model").is_some())
    }

    /// These settings, with `fallback`'s in place of those that are not set.
    pub(crate) fn or(self, fallback: &Self) -> Self {
        Self {
            policy: self.policy.or_else(|| fallback.policy.clone()),
            world_policy: self.world_policy.or_else(|| fallback.world_policy.clone()),
            pacing: self.pacing.or(fallback.pacing),
            slew: self.slew.or(fallback.slew),
            predict_when: self.predict_when.or(fallback.predict_when),
        }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |&key| match key {
            "policy" => self.get(key),
            _ => Some(format!("{key} {}", self.get(key)?)),
        };
        let parts: Vec<String> = Self::KEYS.iter().filter_map(part).collect();
        if parts.is_empty() {
            return f.pad("the default");
        }
        f.pad(&parts.join("; "))
    }
}
