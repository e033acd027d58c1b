//! Many settings on many traces: tuned on one part of them, and reported on the rest.

mod frontier;
mod grid;
mod html;
mod plan;
mod resample;
mod split;
mod text;

use std::collections::{BTreeMap, HashSet};

pub use plan::{Plan, Request};
use serde::Serialize;
use slackline_replay::run::Strategy;
use split::Part;
pub use split::Split;

use super::{
    compare::{Figures, Progress, RunResult, Summary, compare, measure_from_hindsight},
    load::{LoadError, NamedTrace},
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
    /// Its index among the strategies.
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
    /// Empty if the runs were made elsewhere.
    #[serde(skip)]
    traces: Vec<NamedTrace>,
}

#[derive(Debug)]
struct Runs {
    plan: Plan,
    split: Split,
    /// What each trace is used for.
    parts: Vec<Part>,
    /// By trace, then by strategy.
    results: Vec<RunResult>,
}

impl Sweep {
    /// Runs the plan on all cores.
    ///
    /// # Errors
    /// As [`compare`], or if a lone trace is too short to cut in two.
    pub fn run(
        mut traces: Vec<NamedTrace>,
        plan: Plan,
        progress: Progress,
    ) -> Result<Self, LoadError> {
        let is_cut = traces.len() == 1 && plan.holdout > 0.0;
        if is_cut {
            traces = split::cut(&traces[0], &plan)?;
        }
        let results = compare(&traces, &plan.strategies, &plan.settings, progress)?;
        Ok(Runs::new(plan, results, is_cut).rank(traces))
    }

    /// What [`run`](Self::run) gives for two or more traces, from runs that were made elsewhere.
    /// They are in order of trace, then of [`Plan::strategies`].
    ///
    /// # Errors
    /// If there is not one run of each trace under each strategy.
    pub fn from_runs(mut results: Vec<RunResult>, plan: Plan) -> Result<Self, LoadError> {
        let count = plan.strategies.len();
        if results.len() < 2 * count || !results.len().is_multiple_of(count) {
            let problem = "expected two or more traces, and a run of each under each strategy";
            return Err(LoadError::new("sweep", problem));
        }
        measure_from_hindsight(&mut results, &plan.strategies);
        Ok(Runs::new(plan, results, false).rank(Vec::new()))
    }

    /// Every run, with its `family` and the `part` of its trace: `tune`, `report` or `both`.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = impl Serialize> + Clone {
        #[derive(Serialize)]
        struct Row<'a> {
            #[serde(flatten)]
            result: &'a RunResult,
            family: &'a str,
            part: Part,
        }
        let (runs, count) = (&self.runs, self.runs.plan.strategies.len());
        let rows = runs.results.iter().enumerate();
        rows.map(move |(at, result)| Row {
            result,
            family: family(&runs.plan.strategies[at % count]),
            part: runs.parts[at / count],
        })
    }
}

fn family(strategy: &Strategy) -> &'static str {
    match strategy {
        Strategy::Policy(policy) => policy.name(),
        Strategy::Hindsight => "hindsight",
    }
}

impl Runs {
    fn new(plan: Plan, results: Vec<RunResult>, is_cut: bool) -> Self {
        let (split, parts) = match is_cut {
            true => (Split::Time, vec![Part::Tune, Part::Report]),
            false => split::assign(&results, &plan),
        };
        Self {
            plan,
            split,
            parts,
            results,
        }
    }

    /// The indices of the traces that play this part.
    fn traces(&self, part: Part) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).filter(move |at| [part, Part::Both].contains(&self.parts[*at]))
    }

    fn result(&self, trace: usize, strategy: usize) -> &RunResult {
        &self.results[trace * self.plan.strategies.len() + strategy]
    }

    fn of(&self, strategy: usize, part: Part) -> Vec<&RunResult> {
        let result = |trace| self.result(trace, strategy);
        self.traces(part).map(result).collect()
    }

    /// Ranks the strategies by their cost on the tuning traces.
    fn rank(self, traces: Vec<NamedTrace>) -> Sweep {
        let tuning = |index| Figures::mean(&self.of(index, Part::Tune)).cost_ms;
        let costs: Vec<f64> = (0..self.plan.strategies.len()).map(tuning).collect();
        let (bound, mut ranked): (Vec<_>, Vec<_>) =
            (0..costs.len()).partition(|index| self.plan.strategies[*index] == Strategy::Hindsight);
        ranked.sort_by(|a, b| costs[*a].total_cmp(&costs[*b]));
        let entry = |index: &usize| self.entry(*index, costs[*index]);
        let mut seen = HashSet::new();
        let is_first = |index: &&usize| seen.insert(family(&self.plan.strategies[**index]));
        let names = |part| self.of(0, part).iter().map(|it| it.trace.clone()).collect();
        // The current policy may be in the grid under another spelling.
        let others = || ranked.iter().filter(|index| **index != 0);
        let is_alike = |at: usize| costs[at] == costs[0] && entry(&at).figures == entry(&0).figures;
        let winner = others().find(|at| !is_alike(**at)).or(others().next());
        Sweep {
            split: self.split,
            tuned_on: names(Part::Tune),
            reported_on: names(Part::Report),
            winner: entry(winner.expect("the plan has a policy besides the current one")),
            current: entry(&0),
            hindsight: bound.first().map(entry),
            families: ranked.iter().filter(is_first).map(entry).collect(),
            runs: self,
            traces,
        }
    }

    fn entry(&self, index: usize, tuning_cost_ms: f64) -> Entry {
        let (own, current) = (self.of(index, Part::Report), self.of(0, Part::Report));
        let kinds: Vec<&str> = own.iter().map(|run| run.kind.as_str()).collect();
        let costs: Vec<f64> = own.iter().map(|run| run.figures.cost_ms).collect();
        let pairs = costs.iter().zip(&current);
        let differences = pairs.map(|(own, other)| own - other.figures.cost_ms);
        let interval = |values: &[f64]| resample::interval(&kinds, values, self.plan.seed);
        let summaries = Summary::by_kind(&own);
        let (figures, by_kind) = (summaries[0].figures, summaries[1..].iter());
        let by_kind = by_kind.map(|it| (it.kind.clone(), it.figures.cost_ms));
        Entry {
            family: family(&self.plan.strategies[index]).into(),
            policy: self.plan.strategies[index].to_string(),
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
