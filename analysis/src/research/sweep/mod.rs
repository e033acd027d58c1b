//! Many settings on many traces: tuned on one part of them, and reported on the rest.

mod frontier;
mod gain;
mod grid;
mod html;
mod plan;
mod resample;
mod search;
mod split;
mod text;

use std::collections::{BTreeMap, HashMap, HashSet};

pub use gain::Gain;
use plan::MAX_RUNS;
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
    /// Its cost minus the current policy's, trace by trace, if one was named.
    pub difference_ms: Option<f64>,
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
    /// The current policy, if one was named.
    pub current: Option<Entry>,
    /// The winner against what was measured, if the traces are slack logs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<Gain>,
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

/// A sweep under way, for a caller that makes the runs elsewhere. It goes in rounds: first the
/// grids, then each step of the search. Run what is [`pending`](Self::pending) and
/// [`add`](Self::add) it until nothing is, then [`finish`](Self::finish).
#[derive(Debug, Clone)]
pub struct Runs {
    plan: Plan,
    split: Split,
    /// What each trace is used for.
    parts: Vec<Part>,
    /// By trace, then by strategy.
    results: Vec<Vec<RunResult>>,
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
        let mut runs = Runs::new(plan, traces.len());
        if is_cut {
            (runs.split, runs.parts) = (Split::Time, vec![Part::Tune, Part::Report]);
        }
        while !runs.pending().is_empty() {
            let so_far = |_| progress(runs.planned() as u64);
            runs.add(compare(
                &traces,
                runs.pending(),
                &runs.plan.settings,
                &so_far,
            )?)?;
        }
        Ok(runs.rank(traces))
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
        let rows = 0..runs.planned();
        rows.map(move |at| Row {
            result: runs.result(at / count, at % count),
            family: family(&runs.plan.strategies[at % count]),
            part: runs.parts[at / count],
        })
    }
}

fn family(strategy: &Strategy) -> &'static str {
    strategy
        .policy()
        .map_or("hindsight", |policy| policy.name())
}

impl Runs {
    /// A sweep of `plan` over so many traces.
    ///
    /// # Panics
    /// If there are no traces.
    pub fn new(plan: Plan, traces: usize) -> Self {
        assert!(traces > 0, "a plan is for at least one trace");
        Self {
            plan,
            split: Split::None,
            parts: Vec::new(),
            results: vec![Vec::new(); traces],
        }
    }

    /// The strategies that are to be run next, on every trace.
    pub fn pending(&self) -> &[Strategy] {
        &self.plan.strategies[self.results[0].len()..]
    }

    /// How many runs are made or pending.
    pub fn planned(&self) -> usize {
        self.results.len() * self.plan.strategies.len()
    }

    /// Takes the pending runs, in order of trace and then of strategy, and plans the next round.
    ///
    /// # Errors
    /// If there is not one run of each trace under each pending strategy, or a lone trace is to be
    /// held out.
    pub fn add(&mut self, results: Vec<RunResult>) -> Result<(), LoadError> {
        let (count, traces) = (self.pending().len(), self.results.len());
        if results.len() != count * traces || (traces == 1 && self.plan.holdout > 0.0) {
            let problem = "expected two or more traces, and a run of each under each strategy";
            return Err(LoadError::new("sweep", problem));
        }
        let mut results = results.into_iter();
        for of_trace in &mut self.results {
            of_trace.extend(results.by_ref().take(count));
        }
        if self.parts.is_empty() {
            (self.split, self.parts) = split::assign(&self.results, &self.plan);
        }
        let names = self.plan.strategies.iter().map(ToString::to_string);
        let costs: HashMap<String, f64> = names.zip(self.tuning_costs()).collect();
        let mut wanted = Vec::new();
        for search in &mut self.plan.searches {
            wanted.extend(search.advance(|policy| costs.get(&policy.to_string()).copied()));
        }
        let mut seen: HashSet<String> = costs.into_keys().collect();
        wanted.retain(|policy| seen.insert(policy.to_string()));
        if self.planned() + wanted.len() * traces <= MAX_RUNS {
            (self.plan.strategies).extend(wanted.into_iter().map(Strategy::from));
        }
        Ok(())
    }

    /// What [`Sweep::run`] gives.
    ///
    /// # Panics
    /// If runs are still pending.
    pub fn finish(self) -> Sweep {
        self.rank(Vec::new())
    }

    /// Each strategy's cost on the tuning traces.
    fn tuning_costs(&self) -> Vec<f64> {
        let cost = |index| Figures::mean(&self.of(index, Part::Tune)).cost_ms;
        (0..self.plan.strategies.len()).map(cost).collect()
    }

    /// The indices of the traces that play this part.
    fn traces(&self, part: Part) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).filter(move |at| [part, Part::Both].contains(&self.parts[*at]))
    }

    fn result(&self, trace: usize, strategy: usize) -> &RunResult {
        &self.results[trace][strategy]
    }

    fn of(&self, strategy: usize, part: Part) -> Vec<&RunResult> {
        let result = |trace| self.result(trace, strategy);
        self.traces(part).map(result).collect()
    }

    /// Ranks the strategies by their cost on the tuning traces.
    fn rank(mut self, traces: Vec<NamedTrace>) -> Sweep {
        for of_trace in &mut self.results {
            measure_from_hindsight(of_trace, &self.plan.strategies);
        }
        let (costs, has_current) = (self.tuning_costs(), self.plan.has_current);
        let (bound, mut ranked): (Vec<_>, Vec<_>) =
            (0..costs.len()).partition(|index| self.plan.strategies[*index] == Strategy::Hindsight);
        ranked.sort_by(|a, b| costs[*a].total_cmp(&costs[*b]));
        let entry = |index: &usize| self.entry(*index, costs[*index]);
        let mut seen = HashSet::new();
        let is_first = |index: &&usize| seen.insert(family(&self.plan.strategies[**index]));
        let names = |part| self.of(0, part).iter().map(|it| it.trace.clone()).collect();
        // The current policy may be in the grid under another spelling.
        let others = || ranked.iter().filter(|index| !has_current || **index != 0);
        let is_alike = |at: usize| costs[at] == costs[0] && entry(&at).figures == entry(&0).figures;
        let winner = others().find(|at| !has_current || !is_alike(**at));
        let winner = winner
            .or(others().next())
            .expect("the plan has a policy besides the current one");
        Sweep {
            split: self.split,
            tuned_on: names(Part::Tune),
            reported_on: names(Part::Report),
            winner: entry(winner),
            measured: Gain::of(&self.of(*winner, Part::Report), &self.plan),
            current: has_current.then(|| entry(&0)),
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
        let has_current = self.plan.has_current;
        let by_kind = by_kind.map(|it| (it.kind.clone(), it.figures.cost_ms));
        Entry {
            family: family(&self.plan.strategies[index]).into(),
            policy: self.plan.strategies[index].to_string(),
            tuning_cost_ms,
            figures,
            cost_interval_ms: interval(&costs),
            difference_ms: has_current.then(|| figures.cost_ms - Figures::mean(&current).cost_ms),
            difference_interval_ms: interval(&Vec::from_iter(differences)).filter(|_| has_current),
            cost_by_kind_ms: by_kind.collect(),
            index,
        }
    }
}
