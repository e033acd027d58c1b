//! The closed sets of words in an experiment file.

use std::{fmt, str::FromStr};

use crate::error::{Error, one_of};

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$each])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word used in files, JSON and on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let word = text.trim().to_lowercase().replace('-', "_");
                let found = Self::ALL.iter().find(|value| value.name() == word);
                found.copied().ok_or_else(|| {
                    let expected = one_of(Self::ALL.iter().map(|value| value.name()));
                    Error::new("", format!("unknown value {text:?}; expected {expected}"))
                })
            }
        }
    };
}

words! {
    /// Whether an experiment enrols players.
    State {
        /// It enrols players.
        Running = "running",
        /// It enrols nobody, and can go on in the same phase.
        Paused = "paused",
        /// It is over, and frees its part of a layer.
        Stopped = "stopped",
    }
}

words! {
    /// What is assigned to an arm, and therefore what is analysed.
    Unit {
        /// Each player on their own.
        Player = "player",
        /// A whole match, since its players see each other's errors.
        Match = "match",
    }
}

words! {
    /// Who picks the arm.
    AssignedBy {
        /// Slackline, by hashing the unit's id.
        Hash = "hash",
        /// Another system, which names the arm when the player joins.
        Outside = "outside",
    }
}

words! {
    /// What an arm is judged by. Lower is better for all of them.
    Metric {
        /// Mean buffering plus the price times the starved share, in milliseconds.
        Cost = "cost",
        /// The share of commands that had not arrived when due.
        Starved = "starved",
        /// The share of commands that were extrapolated.
        Extrapolated = "extrapolated",
        /// The share of commands that were predicted.
        Predicted = "predicted",
        /// Mispredictions per command.
        Mispredicted = "mispredicted",
        /// A command's mean wait on the server, in milliseconds.
        Buffering = "buffering",
        /// Mean absolute change of the offset per unit of time.
        Dilation = "dilation",
        /// The client's mean interpolation buffering, in milliseconds.
        WorldBuffering = "world_buffering",
        /// The share of time that the client spent extrapolating other players.
        WorldExtrapolated = "world_extrapolated",
    }
}

impl Metric {
    /// True for milliseconds, false for a share.
    pub fn in_ms(self) -> bool {
        matches!(self, Self::Cost | Self::Buffering | Self::WorldBuffering)
    }

    /// A difference in this metric with its unit: "2.50 ms" or "1.20 points".
    pub fn amount(self, difference: f64) -> String {
        if self.in_ms() {
            format!("{difference:.2} ms")
        } else {
            format!("{:.2} points", difference * 100.0)
        }
    }
}
