//! Many settings on many traces: tuned on one part of them, and reported on the rest.

mod frontier;
mod grid;
mod html;
mod plan;
mod resample;
mod split;
mod words;

use std::{
    collections::{BTreeMap, HashSet},
    ops::ControlFlow,
};

pub use grid::{MAX_SETTINGS, default_grids, expand};
pub use plan::{MAX_RUNS, Plan};
use serde::Serialize;
use slackline_replay::run::{Settings, Strategy};
use split::Part;
pub use split::Split;

use super::{
    compare::{Figures, Outcome, Summary, compare_until, measure_from_hindsight},
    load::{LoadError, NamedTrace, Outline},
    results::Results,
};

/// One setting, judged on the held-out traces.
#[derive(Debug, Clone, PartialEq, Serialize)]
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
    /// Empty if the runs were made elsewhere.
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
        traces: Vec<NamedTrace>,
        plan: &Plan,
        settings: &Settings,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Self, LoadError> {
        Self::run_until(traces, plan, settings, &|total| {
            progress(total);
            ControlFlow::Continue(())
        })
    }

    /// As [`run`](Self::run), but once `progress` breaks, the sweep ends with an error.
    pub fn run_until(
        mut traces: Vec<NamedTrace>,
        plan: &Plan,
        settings: &Settings,
        progress: &(dyn Fn(u64) -> ControlFlow<()> + Sync),
    ) -> Result<Self, LoadError> {
        let strategies = plan.strategies_for(traces.len())?;
        let (split, parts) = match &traces[..] {
            [only] if plan.holdout > 0.0 => {
                traces = split::cut(only, plan.holdout, settings)?.into();
                (Split::Time, vec![Part::Tune, Part::Report])
            }
            all => {
                let outlines: Vec<_> = all.iter().map(|named| named.outline(settings)).collect();
                split::deal(&outlines, plan.holdout, plan.seed)
            }
        };
        let total = (traces.len() * strategies.len()) as u64;
        let outcomes = compare_until(&traces, &strategies, settings, &|| progress(total))?;
        let (settings, seed) = (settings.clone(), plan.seed);
        Ok(Runs {
            traces,
            parts,
            strategies,
            settings,
            outcomes,
            seed,
        }
        .judge(split))
    }

    /// What [`run`](Self::run) gives for two or more traces, from runs that were made elsewhere.
    ///
    /// `runs` has each run's scored commands and its figures: in order of trace, then of
    /// [`Plan::strategies_for`].
    pub fn from_runs(
        traces: &[Outline],
        runs: Vec<(u64, Figures)>,
        plan: &Plan,
        settings: &Settings,
    ) -> Result<Self, LoadError> {
        let strategies = plan.strategies_for(traces.len())?;
        if traces.len() < 2 || runs.len() != traces.len() * strategies.len() {
            let problem = "expected two or more traces, and a run of each under each strategy";
            return Err(LoadError::new("sweep", problem));
        }
        let outcome = |(at, (commands, figures)): (usize, (u64, Figures))| {
            let trace = &traces[at / strategies.len()];
            Outcome {
                trace: trace.name.clone(),
                kind: trace.kind.clone(),
                policy: strategies[at % strategies.len()].to_string(),
                commands,
                figures,
            }
        };
        let mut outcomes: Vec<_> = runs.into_iter().enumerate().map(outcome).collect();
        measure_from_hindsight(&mut outcomes, &strategies);
        let (split, parts) = split::deal(traces, plan.holdout, plan.seed);
        let (traces, settings, seed) = (Vec::new(), settings.clone(), plan.seed);
        Ok(Runs {
            traces,
            parts,
            strategies,
            settings,
            outcomes,
            seed,
        }
        .judge(split))
    }

    /// Every run, with its family and the part of its trace: `tune`, `report` or `both`.
    pub fn runs(&self) -> impl Iterator<Item = (&Outcome, &'static str, &'static str)> {
        let Runs {
            outcomes,
            strategies,
            parts,
            ..
        } = &self.runs;
        let count = strategies.len();
        let rows = outcomes.iter().enumerate();
        rows.map(move |(at, one)| {
            (
                one,
                family(&strategies[at % count]),
                parts[at / count].name(),
            )
        })
    }

    /// The same, ready to be written.
    pub fn results(&self) -> Results<'_> {
        let (families, parts) = self.runs().map(|(_, family, part)| (family, part)).unzip();
        let results = Results::of_outcomes(&self.runs.outcomes);
        results
            .with_label("family", families)
            .with_label("part", parts)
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
                .map(|at| self.outcomes[at * self.strategies.len()].trace.clone())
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
