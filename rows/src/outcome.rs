//! A value of a studio's own, such as a purchase or a match won.

use serde::{Deserialize, Deserializer, Serialize};

/// One value of one player or match. An experiment declares how such values become a metric.
///
/// Two with the same player, match and name are one value if they have the same `id`; or, with no
/// `id`, if they have the same time and amount.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The player's real id; the database gets only its pseudonym. Empty for a whole match's value.
    #[serde(default, deserialize_with = "text_or_integer")]
    pub player: String,
    /// The match, as its rows name it. It may be empty if there is a player.
    #[serde(default, deserialize_with = "text_or_integer")]
    pub match_id: String,
    /// What was measured, such as `retained`. The case of ASCII letters is ignored.
    pub name: String,
    /// The amount. In JSON, `true` is 1 and `false` is 0.
    #[serde(deserialize_with = "number_or_boolean")]
    pub value: f64,
    /// When it happened. A value with no time counts whenever its player was exposed.
    #[serde(default)]
    pub time_us: Option<i64>,
    /// The sender's own id for this value, such as an order's number. It may be empty.
    #[serde(default, deserialize_with = "text_or_integer")]
    pub id: String,
    /// The only experiment in which it counts. Empty means all that declare it.
    #[serde(default)]
    pub experiment: String,
    /// The only phase of that experiment in which it counts. 0 means all.
    #[serde(default)]
    pub phase: u32,
}

impl Outcome {
    /// The largest amount, so that sums of squares stay finite and whole numbers exact.
    pub const MAX_VALUE: f64 = 1e15;

    /// A player's value, with no time.
    pub fn new(player: impl Into<String>, name: impl Into<String>, value: f64) -> Self {
        Self {
            player: player.into(),
            name: name.into(),
            value,
            ..Self::default()
        }
    }
}

fn text_or_integer<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "an id must be text or a whole number")]
    enum Id {
        Text(String),
        Unsigned(u64),
        Signed(i64),
        Null,
    }
    Ok(match Id::deserialize(input)? {
        Id::Text(text) => text,
        Id::Unsigned(number) => number.to_string(),
        Id::Signed(number) => number.to_string(),
        Id::Null => String::new(),
    })
}

fn number_or_boolean<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a value must be a number, true or false")]
    enum Value {
        Number(f64),
        Boolean(bool),
    }
    Ok(match Value::deserialize(input)? {
        Value::Number(number) => number,
        Value::Boolean(is_true) => is_true.into(),
    })
}
