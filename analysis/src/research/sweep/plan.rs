//! What a sweep tries, and what it refuses to.

use std::collections::HashSet;

use slackline_replay::run::Strategy;
use slackline_throttle::PolicySpec;

use super::grid::{self, MAX_SETTINGS};
use crate::research::load::{self, LoadError, Outline};

/// The most runs in one sweep; each result takes about 250 bytes.
const MAX_RUNS: usize = 5_000_000;

/// What to sweep.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The settings to try. With hindsight among them, the report has the distance to it.
    pub strategies: Vec<Strategy>,
    /// The policy that the winner is compared with.
    pub current: PolicySpec,
    /// The share of the traces that is held out to report on, from 0 to below 1.
    pub holdout: f64,
    /// Decides the split and the resampling.
    pub seed: u64,
}

impl Plan {
    /// A plan for the settings of `grids`, or else of every family's default grid at `price`.
    ///
    /// # Errors
    /// If a grid or `current` is misspelt, or a grid is too large.
    pub fn new(
        grids: &[String],
        current: &str,
        price: f64,
        holdout: f64,
        seed: u64,
    ) -> Result<Self, LoadError> {
        let defaults = grid::default_grids(price);
        let mut strategies = Vec::new();
        for text in if grids.is_empty() { &defaults } else { grids } {
            strategies.extend(grid::expand(text)?);
        }
        Ok(Self {
            strategies,
            current: load::policy(current)?,
            holdout,
            seed,
        })
    }

    /// Adds hindsight, or else gives a warning that names a trace which is beyond it.
    pub fn add_hindsight(&mut self, traces: impl IntoIterator<Item = Outline>) -> Option<String> {
        let Some(beyond) = traces.into_iter().find(|trace| !trace.takes_hindsight) else {
            self.strategies.push(Strategy::Hindsight);
            return None;
        };
        let why = "hindsight is left out: it takes at most 2 hours, and frame pacing";
        Some(format!("{}: {why}", beyond.name))
    }

    /// Each strategy once, the current policy first.
    ///
    /// # Errors
    /// If there is nothing to compare, or the plan is past a limit on so many traces.
    pub fn strategies_for(&self, traces: usize) -> Result<Vec<Strategy>, LoadError> {
        let (holdout, current, mut seen) = (self.holdout, &self.current, HashSet::new());
        let mut all = [&[current.clone().into()], &self.strategies[..]].concat();
        all.retain(|one| seen.insert(one.to_string()));
        let total = traces * all.len();
        let (place, problem) = if all.len() > MAX_SETTINGS + 2 {
            ("--policy", grid::too_many())
        } else if !(0.0..1.0).contains(&holdout) {
            ("--holdout", format!("{holdout} is not from 0 to below 1"))
        } else if all[1..].iter().all(|one| *one == Strategy::Hindsight) {
            ("--policy", format!("name a policy other than {current}"))
        } else if traces == 0 {
            ("sweep", "there are no traces".into())
        } else if total > MAX_RUNS {
            let problem = format!("{total} runs are over the limit of {MAX_RUNS}");
            ("sweep", problem + "; take a smaller grid")
        } else {
            return Ok(all);
        };
        Err(LoadError::new(place, problem))
    }
}
