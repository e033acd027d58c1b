//! How an experiment turns a studio's own values into a metric.
//!
//! The SQL function `unit_outcomes` reads a declaration's JSON, so its keys are part of the schema.

use std::{fmt, str::FromStr};

use arrayvec::ArrayString;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::metric::{Better, MAX_NAME_BYTES, Metric, OutcomeMetric, Scale};

/// An outcome, as an experiment declares it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// Its name in reports. Unless it is a ratio, also the name of its values.
    pub name: String,
    /// The direction in which it improves.
    pub better: Better,
    /// How a unit's values are combined.
    #[serde(default)]
    pub kind: OutcomeKind,
    /// The name of the values above a ratio's line, such as `hits`.
    pub numerator: Option<String>,
    /// The name of those below it, such as `shots`.
    pub denominator: Option<String>,
    /// How long after a unit's exposure its values begin to count. `None` is at once.
    pub delay: Option<Period>,
    /// For how long they then count. A unit is left out until this is over. `None` is for ever.
    pub period: Option<Period>,
    /// What becomes of an exposed unit that has no value.
    #[serde(default)]
    pub missing: Missing,
}

impl Outcome {
    /// The metric that stands for it in verdicts and guardrails.
    pub fn metric(&self) -> Metric {
        let name = &self.name[..self.name.floor_char_boundary(MAX_NAME_BYTES)];
        Metric::Outcome(OutcomeMetric {
            name: ArrayString::from(name).expect("the name was cut to fit"),
            better: self.better,
            scale: match self.kind {
                OutcomeKind::Share => Scale::Share,
                OutcomeKind::Mean | OutcomeKind::Ratio => Scale::Number,
            },
        })
    }

    /// The names of the values that it reads: its own, or a ratio's two.
    pub fn value_names(&self) -> impl Iterator<Item = &str> {
        let first = self.numerator.as_deref().unwrap_or(&self.name);
        std::iter::once(first).chain(self.denominator.as_deref())
    }
}

/// How a unit's values are combined.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OutcomeKind {
    /// The mean over units of the sum of each one's values.
    #[default]
    Mean,
    /// The share of units that have a value other than 0.
    Share,
    /// The sum of one name's values over the sum of another's.
    Ratio,
}

/// What becomes of an exposed unit that has no value.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Missing {
    /// It counts as 0.
    #[default]
    Zero,
    /// It is left out.
    Skip,
}

/// A length of time in whole seconds, written with a unit: `7d`, `36 hours`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Period(u64);

/// Why a text is not a [`Period`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "expected a time from 1 s to 3650 days with its unit, such as \"7d\", \"36h\" or \"10min\""
)]
pub struct NotAPeriod;

impl Period {
    /// Its length.
    pub fn seconds(self) -> u64 {
        self.0
    }
}

impl FromStr for Period {
    type Err = NotAPeriod;

    fn from_str(text: &str) -> Result<Self, NotAPeriod> {
        let length = humantime::parse_duration(text.trim()).map_err(|_| NotAPeriod)?;
        match length.as_secs() {
            seconds @ 1..=315_360_000 => Ok(Self(seconds)),
            _ => Err(NotAPeriod),
        }
    }
}

/// In the largest unit that fits exactly, and that Postgres reads too.
impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut units = [(86_400, "d"), (3_600, "h"), (60, "min")].into_iter();
        let unit = units.find(|unit| self.0.is_multiple_of(unit.0));
        let (length, name) = unit.unwrap_or((1, "s"));
        write!(f, "{}{name}", self.0 / length)
    }
}

impl TryFrom<String> for Period {
    type Error = NotAPeriod;

    fn try_from(text: String) -> Result<Self, NotAPeriod> {
        text.parse()
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.to_string()
    }
}
