//! What steers the clock in a run.

use std::{fmt, str::FromStr};

use slackline_throttle::{PolicyError, PolicySpec};

/// A policy, or the bound that no policy can beat. It reads and prints as a policy does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// What a live server could run.
    Policy(PolicySpec),
    /// The cheapest path of offsets within the slew limit, given the whole trace.
    Hindsight,
}

impl Strategy {
    /// `None` for hindsight.
    pub fn policy(&self) -> Option<&PolicySpec> {
        match self {
            Self::Policy(policy) => Some(policy),
            Self::Hindsight => None,
        }
    }
}

impl From<PolicySpec> for Strategy {
    fn from(policy: PolicySpec) -> Self {
        Self::Policy(policy)
    }
}

impl FromStr for Strategy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        if text.trim().eq_ignore_ascii_case("hindsight") {
            Ok(Self::Hindsight)
        } else {
            text.parse().map(Self::Policy)
        }
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy(policy) => policy.fmt(f),
            Self::Hindsight => f.pad("hindsight"),
        }
    }
}
