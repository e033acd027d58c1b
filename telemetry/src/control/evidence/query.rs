//! What to read of an experiment.

use chrono::{DateTime, Utc};
use slackline_experiments::stats::Method;

/// Which rows to read, and how. `None` lets everything through.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// The experiment's name.
    pub experiment: String,
    /// By default the latest stored phase that the fleet has rows for, or else the latest.
    pub phase: Option<u32>,
    /// Windows that began at or after this time.
    pub since: Option<DateTime<Utc>>,
    /// Windows that began before this time.
    pub until: Option<DateTime<Utc>>,
    /// One platform. Here and in the next three, letter case is ignored.
    pub platform: Option<String>,
    /// One region.
    pub region: Option<String>,
    /// One connection type.
    pub connection: Option<String>,
    /// One build.
    pub build: Option<String>,
    /// Bots and simulations, or people; never both. By default people, if the phase has any.
    pub simulated: Option<bool>,
    /// Another arm to compare with than the experiment's control.
    pub control: Option<String>,
    /// Sequential at 95% by default.
    pub method: Method,
    /// Saves the work that no guardrail needs. Only each arm's `harm` is then complete.
    pub guardrails_only: bool,
}

impl Query {
    /// All of one experiment's default phase.
    pub fn new(experiment: impl Into<String>) -> Self {
        Self {
            experiment: experiment.into(),
            phase: None,
            since: None,
            until: None,
            platform: None,
            region: None,
            connection: None,
            build: None,
            simulated: None,
            control: None,
            method: Method::sequential(),
            guardrails_only: false,
        }
    }

    /// The platform, region, connection and build, spelt as rows are stored.
    pub(super) fn attributes(&self) -> [Option<String>; 4] {
        [&self.platform, &self.region, &self.connection, &self.build]
            .map(|value| value.as_ref().map(|it| it.trim().to_lowercase()))
    }
}
