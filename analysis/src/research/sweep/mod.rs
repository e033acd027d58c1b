//! Many settings on many traces: tuned on one part of them, and reported on the rest.

mod frontier;
mod grid;
mod html;
mod resample;
mod split;
mod words;

use std::collections::{BTreeMap, HashSet};

pub use grid::{MAX_SETTINGS, default_grids, expand};
use serde::Serialize;
use slackline_replay::run::{Settings, Strategy};
use slackline_throttle::PolicySpec;
use split::Part;
pub use split::Split;

use super::{
    compare::{Figures, Outcome, Summary, compare},
    load::{LoadError, NamedTrace},
    results::Results,
};

/// The most runs in one sweep; each result takes about 250 bytes.
pub const MAX_RUNS: usize = 5_000_000;

/// What to sweep.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// The settings to try. With hindsight among them, the report has the distance to it.
    pub strategies: Vec<Strategy>,
    /// The policy that the winner is compared with.
    pub current: PolicySpec,
    /// The share of the traces that is held out to report on, from 0 to below 1: a half.
    pub holdout: f64,
    /// Decides the split and the resampling: 1.
    pub seed: u64,
}

impl Plan {
    /// A plan with the default split.
    pub fn new(strategies: Vec<Strategy>, current: PolicySpec) -> Self {
        Self {
            strategies,
            current,
            holdout: 0.5,
            seed: 1,
        }
    }

    /// Each strategy once, the current policy first.
    fn distinct(&self) -> Result<Vec<Strategy>, LoadError> {
        let mut seen = HashSet::new();
        let all = [self.current.clone().into()]
            .into_iter()
            .chain(self.strategies.iter().cloned());
        let all: Vec<Strategy> = all
            .filter(|one: &Strategy| seen.insert(one.to_string()))
            .collect();
        if all.len() > MAX_SETTINGS + 2 {
            return Err(LoadError::new("--policy", grid::too_many()));
        }
        Ok(all)
    }
}

/// One setting, judged on the held-out traces.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The policy's name.
    pub family: String,
    /// The setting.
    pub policy: String,
    /// Its cost on the tuning traces, by which it was chosen.
    pub tuning_cost_ms: f64,
    /// Its figures on the held-out traces.
    #[serde(flatten)]
    pub figures: Figures,
    /// The 95% interval of `cost_ms`, given at least five held-out traces.
    pub cost_interval_ms: Option<[f64; 2]>,
    /// Its cost minus the current policy's, trace by trace.
    pub difference_ms: f64,
    /// The 95% interval of that.
    pub difference_interval_ms: Option<[f64; 2]>,
    /// Its cost on each kind of link.
    pub cost_by_kind_ms: BTreeMap<String, f64>,
    /// Its place among the strategies.
    #[serde(skip)]
    index: usize,
}

/// A finished sweep.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Sweep {
    /// How the traces were divided.
    pub split: Split,
    /// The names of the tuning traces.
    pub tuned_on: Vec<String>,
    /// The names of the held-out traces.
    pub reported_on: Vec<String>,
    /// The cheapest setting on the tuning traces, other than the current policy.
    pub winner: Entry,
    /// The current policy.
    pub current: Entry,
    /// The bound, if it was asked for.
    pub hindsight: Option<Entry>,
    /// Each family's best setting, in order of cost on the tuning traces.
    pub families: Vec<Entry>,
    #[serde(skip)]
    runs: Runs,
}

#[derive(Debug)]
struct Runs {
    traces: Vec<NamedTrace>,
    parts: Vec<Part>,
    /// The current policy is the first.
    strategies: Vec<Strategy>,
    settings: Settings,
    /// By trace, then by strategy.
    outcomes: Vec<Outcome>,
    seed: u64,
}

impl Sweep {
    /// Runs the plan on all cores. `progress` hears of each finished run, with the number of all.
    pub fn run(
        mut traces: Vec<NamedTrace>,
        plan: &Plan,
        settings: &Settings,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Self, LoadError> {
        let refuse = |place, problem: String| Err(LoadError::new(place, problem));
        let strategies = plan.distinct()?;
        if !(0.0..1.0).contains(&plan.holdout) {
            return refuse(
                "--holdout",
                format!("{} is not from 0 to below 1", plan.holdout),
            );
        } else if strategies[1..]
            .iter()
            .all(|one| *one == Strategy::Hindsight)
        {
            return refuse(
                "--policy",
                format!("name a policy other than {}", plan.current),
            );
        } else if traces.is_empty() {
            return refuse("sweep", "there are no traces".into());
        }
        let (split, parts) = split::split(&mut traces, plan.holdout, plan.seed, settings)?;
        let total = traces.len() * strategies.len();
        if total > MAX_RUNS {
            let problem =
                format!("{total} runs are over the limit of {MAX_RUNS}; take a smaller grid");
            return refuse("sweep", problem);
        }
        let outcomes = compare(&traces, &strategies, settings, &|| progress(total as u64))?;
        let settings = settings.clone();
        Ok(Runs {
            traces,
            parts,
            strategies,
            settings,
            outcomes,
            seed: plan.seed,
        }
        .judge(split))
    }

    /// Every run, with its family and the part of its trace.
    pub fn results(&self) -> Results<'_> {
        let Runs {
            outcomes,
            strategies,
            parts,
            ..
        } = &self.runs;
        let rows = || 0..outcomes.len();
        let families = rows().map(|row| family(&strategies[row % strategies.len()]));
        let parts = rows().map(|row| parts[row / strategies.len()].name());
        let results = Results::of_outcomes(outcomes).with_label("family", families.collect());
        results.with_label("part", parts.collect())
    }
}

fn family(strategy: &Strategy) -> &'static str {
    match strategy {
        Strategy::Policy(policy) => policy.name(),
        _ => "hindsight",
    }
}

impl Runs {
    /// The places of the traces that play this part.
    fn places(&self, part: Part) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).filter(move |at| [part, Part::Both].contains(&self.parts[*at]))
    }

    fn of(&self, strategy: usize, part: Part) -> Vec<&Outcome> {
        let outcome = |trace| &self.outcomes[trace * self.strategies.len() + strategy];
        self.places(part).map(outcome).collect()
    }

    fn judge(self, split: Split) -> Sweep {
        let tuning = |index| Figures::mean(&self.of(index, Part::Tune)).cost_ms;
        let costs: Vec<f64> = (0..self.strategies.len()).map(tuning).collect();
        let (bound, mut ranked): (Vec<_>, Vec<_>) =
            (0..costs.len()).partition(|index| self.strategies[*index] == Strategy::Hindsight);
        ranked.sort_by(|a, b| costs[*a].total_cmp(&costs[*b]));
        let entry = |index: &usize| self.entry(*index, costs[*index]);
        let mut seen = HashSet::new();
        let is_first = |index: &&usize| seen.insert(family(&self.strategies[**index]));
        let names = |part| {
            self.places(part)
                .map(|at| self.traces[at].name.clone())
                .collect()
        };
        // The current policy may be in the grid under another spelling.
        let others = || ranked.iter().filter(|index| **index != 0);
        let is_alike =
            |index: usize| costs[index] == costs[0] && entry(&index).figures == entry(&0).figures;
        let winner = others()
            .find(|index| !is_alike(**index))
            .or(others().next());
        Sweep {
            split,
            tuned_on: names(Part::Tune),
            reported_on: names(Part::Report),
            winner: entry(winner.expect("the plan has a policy besides the current one")),
            current: entry(&0),
            hindsight: bound.first().map(entry),
            families: ranked.iter().filter(is_first).map(entry).collect(),
            runs: self,
        }
    }

    fn entry(&self, index: usize, tuning_cost_ms: f64) -> Entry {
        let (own, current) = (self.of(index, Part::Report), self.of(0, Part::Report));
        let kinds: Vec<&str> = own.iter().map(|outcome| outcome.kind.as_str()).collect();
        let costs: Vec<f64> = own.iter().map(|outcome| outcome.figures.cost_ms).collect();
        let differences = costs
            .iter()
            .zip(&current)
            .map(|(own, other)| own - other.figures.cost_ms);
        let interval = |values: &[f64]| resample::interval(&kinds, values, self.seed);
        let summaries = Summary::by_kind(&own);
        let by_kind = summaries[1..]
            .iter()
            .map(|one| (one.kind.clone(), one.figures.cost_ms));
        let figures = summaries[0].figures;
        Entry {
            family: family(&self.strategies[index]).into(),
            policy: self.strategies[index].to_string(),
            tuning_cost_ms,
            figures,
            cost_interval_ms: interval(&costs),
            difference_ms: figures.cost_ms - Figures::mean(&current).cost_ms,
            difference_interval_ms: interval(&differences.collect::<Vec<_>>()),
            cost_by_kind_ms: by_kind.collect(),
            index,
        }
    }
}
