//! What an arm is judged by, and which way is better.

use std::fmt;

use arrayvec::ArrayString;
use serde::{Deserialize, Serialize, Serializer};
use strum::{Display, IntoStaticStr, VariantArray};

/// The longest name. Rows carry names, and their fields are bounded.
pub(crate) const MAX_NAME_BYTES: usize = 64;

/// What an arm is judged by. In JSON and in files it is its [name](Self::name).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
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
    /// Seconds played by each exposed unit.
    PlayTime,
    /// Connections begun by each exposed unit.
    Sessions,
    /// The share of exposed units that play again on the next day.
    NextDayReturn,
    /// The share of sessions that ended in silence, and not with a goodbye.
    SilentEnds,
    /// One of the experiment's own [outcomes](crate::Outcome).
    Outcome(OutcomeMetric),
}

/// What it takes to name and judge an outcome. [`Outcome::metric`](crate::Outcome::metric) makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OutcomeMetric {
    pub(crate) name: ArrayString<MAX_NAME_BYTES>,
    pub(crate) better: Better,
    pub(crate) scale: Scale,
}

/// The direction in which a metric improves.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Better {
    /// As for cost.
    Lower,
    /// As for retention.
    Higher,
}

impl Better {
    /// What an arm does to the metric when it improves it, and when it worsens it.
    pub fn verbs(self) -> [&'static str; 2] {
        match self {
            Self::Lower => ["lowers", "raises"],
            Self::Higher => ["raises", "lowers"],
        }
    }

    /// The key of a guardrail's limit, in files and in JSON.
    pub(crate) fn limit_key(self) -> &'static str {
        match self {
            Self::Lower => "max_increase",
            Self::Higher => "max_decrease",
        }
    }
}

/// What a metric's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    /// Milliseconds.
    #[serde(rename = "ms")]
    Millis,
    /// Seconds.
    Seconds,
    /// From 0 to 1, shown in percent.
    Share,
    /// A count, or a number in a unit of the studio's.
    Number,
}

impl Scale {
    /// A value with its unit: "2.50 ms", "1.20%" or "0.420".
    pub fn format(self, value: f64) -> String {
        match self {
            Self::Millis => format!("{value:.2} ms"),
            Self::Seconds => format!("{value:.1} s"),
            Self::Share => format!("{:.2}%", value * 100.0),
            // At least three significant digits, since the unit is unknown.
            Self::Number if value == 0.0 => "0".to_owned(),
            Self::Number => {
                let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 9.0);
                format!("{value:.*}", decimals as usize)
            }
        }
    }
}

impl Metric {
    /// The metrics that every experiment has.
    pub const BUILT_IN: &[Self] = &[
        Self::Cost,
        Self::Starved,
        Self::Extrapolated,
        Self::Predicted,
        Self::Mispredicted,
        Self::Buffering,
        Self::Dilation,
        Self::WorldBuffering,
        Self::WorldExtrapolated,
        Self::PlayTime,
        Self::Sessions,
        Self::NextDayReturn,
        Self::SilentEnds,
    ];

    /// Its name in files and reports.
    pub fn name(&self) -> &str {
        match self {
            Self::Outcome(outcome) => &outcome.name,
            built_in => <&'static str>::from(built_in),
        }
    }

    /// The direction in which it improves.
    pub fn better(self) -> Better {
        match self {
            Self::Outcome(outcome) => outcome.better,
            Self::PlayTime | Self::Sessions | Self::NextDayReturn => Better::Higher,
            _ => Better::Lower,
        }
    }

    /// What its values are.
    pub fn scale(self) -> Scale {
        match self {
            Self::Outcome(outcome) => outcome.scale,
            Self::Cost | Self::Buffering | Self::WorldBuffering => Scale::Millis,
            Self::PlayTime => Scale::Seconds,
            Self::Sessions => Scale::Number,
            _ => Scale::Share,
        }
    }

    /// How much worse an arm is whose value is `difference` above the control's. Below 0 is better.
    pub fn worsening(self, difference: f64) -> f64 {
        match self.better() {
            Better::Lower => difference,
            Better::Higher => -difference,
        }
    }

    /// A difference in this metric with its unit: "2.50 ms" or "1.20 points".
    pub fn format_difference(self, difference: f64) -> String {
        match self.scale() {
            Scale::Share => format!("{:.2} points", difference * 100.0),
            scale => scale.format(difference),
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}
