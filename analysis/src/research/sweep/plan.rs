//! What a sweep tries, and what it refuses to.

use std::collections::HashSet;

use slackline_replay::run::{Settings, Strategy};

use super::{
    grid::{self, MAX_SETTINGS},
    search::Search,
};
use crate::research::{
    load::{self, LoadError, Outline},
    named::{Logged, set_quantum},
};

/// The most runs in one sweep; each result takes about 250 bytes.
pub(super) const MAX_RUNS: usize = 5_000_000;

/// A sweep as a user asks for it.
#[derive(Debug, Clone)]
pub struct Request {
    /// The settings to try. If there are none, every family's default grid is tried.
    pub grids: Vec<String>,
    /// The policy that the winner is compared with. Without one, a gain is claimed only on slack logs.
    pub current: Option<String>,
    /// The share of the traces that is held out to report on, from 0 to below 1.
    pub holdout: f64,
    /// Decides the split and the resampling.
    pub seed: u64,
    /// Whether to run hindsight too, and report the distance to it.
    pub hindsight: bool,
    /// Whether to search on from each grid's best setting.
    pub refine: bool,
}

/// A request that has been checked against its traces.
#[derive(Debug, Clone)]
pub struct Plan {
    /// Each strategy once. The current policy comes first, if there is one.
    pub(super) strategies: Vec<Strategy>,
    /// What the user should know before the work starts.
    pub warnings: Vec<String>,
    pub(super) has_current: bool,
    pub(super) searches: Vec<Search>,
    pub(super) settings: Settings,
    pub(super) holdout: f64,
    pub(super) seed: u64,
    /// What each trace measured, if all are slack logs.
    pub(super) logs: Option<Vec<Logged>>,
}

impl Request {
    /// Expands the grids. Hindsight is left out, with a warning, if a trace is beyond it.
    ///
    /// # Errors
    /// If a policy is misspelt, there is nothing to compare, or the sweep is past a limit.
    pub fn plan(&self, traces: &[Outline], settings: &Settings) -> Result<Plan, LoadError> {
        let (grids, current, holdout) = (&self.grids, &self.current, self.holdout);
        let logs: Option<Vec<Logged>> = traces.iter().map(|trace| trace.logged).collect();
        // The grids and the experiment file must be for the game's own tick.
        let mut settings = settings.clone();
        let mut quanta = Vec::from_iter(logs.iter().flatten().filter_map(|it| it.quantum_ms));
        quanta.sort_by(f64::total_cmp);
        if let Some(&ms) = quanta.get(quanta.len() / 2) {
            set_quantum(&mut settings, ms);
        }
        let defaults = grid::default_grids(&settings);
        let (mut all, mut searches, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        let has_current = current.is_some();
        if let Some(current) = current {
            all.push(settings.as_live(load::policy(current)?).into());
        }
        for text in if grids.is_empty() { &defaults } else { grids } {
            let grid = grid::expand(text)?;
            let policies = grid.iter().filter_map(Strategy::policy).cloned();
            searches.extend(Search::new(policies.collect()).filter(|_| self.refine));
            all.extend(grid);
        }
        let why = "hindsight is left out: it takes at most 2 hours";
        match traces.iter().find(|trace| !trace.takes_hindsight) {
            _ if !self.hindsight || settings.client.is_some() => {}
            Some(beyond) => warnings.push(format!("{}: {why}", beyond.name)),
            None => all.push(Strategy::Hindsight),
        }
        let mut seen = HashSet::new();
        all.retain(|one| seen.insert(one.to_string()));
        let total = traces.len() * all.len();
        let (place, problem) = if all.len() > MAX_SETTINGS + 2 {
            ("--policy", grid::too_many())
        } else if !(0.0..1.0).contains(&holdout) {
            ("--holdout", format!("{holdout} is not from 0 to below 1"))
        } else if (all.iter().skip(usize::from(has_current))).all(|it| *it == Strategy::Hindsight) {
            let current = current.as_deref().unwrap_or("hindsight");
            ("--policy", format!("name a policy other than {current}"))
        } else if traces.is_empty() {
            ("sweep", "there are no traces".into())
        } else if total > MAX_RUNS {
            let problem = format!("{total} runs are over the limit of {MAX_RUNS}");
            ("sweep", problem + "; take a smaller grid")
        } else {
            return Ok(Plan {
                strategies: all,
                warnings,
                has_current,
                searches,
                settings,
                logs,
                holdout,
                seed: self.seed,
            });
        };
        Err(LoadError::new(place, problem))
    }
}
