//! A sweep in this process, or cut into jobs that other processes run.

use std::{ops::Range, path::PathBuf, sync::Arc};

use pyo3::prelude::*;
use serde::Serialize;
use slackline_analysis::research::{
    compare::{Figures, Outcome, compare_until},
    load::{self, LoadError, NamedTrace, Outline},
    sweep::{self as core, Plan},
};

use crate::{from_json, model::Model, refuse, source::Source, to_json, work::Crew};

/// About how much play one job replays. A job reads its whole file, so it should not be tiny, and
/// it is what a lost worker costs, so it should not be huge.
const JOB_MS: f64 = 20.0 * 3_600e3;

#[derive(FromPyObject)]
pub struct Request {
    grids: Vec<String>,
    current: String,
    holdout: f64,
    seed: u64,
    hindsight: bool,
}

impl Request {
    fn plan(&self, model: &Model, traces: impl Iterator<Item = Outline>) -> PyResult<Plan> {
        let price = model.settings.price;
        let mut plan = Plan::from_grids(&self.grids, &self.current, price).map_err(refuse)?;
        (plan.holdout, plan.seed) = (self.holdout, self.seed);
        model.warn(load::price_warning(&self.grids, price));
        if self.hindsight {
            model.warn(plan.add_hindsight(traces));
        }
        Ok(plan)
    }
}

#[pyfunction]
pub fn sweep(
    py: Python<'_>,
    crew: Crew,
    model: Model,
    sources: Vec<Source>,
    request: Request,
) -> PyResult<Sweep> {
    crew.run(py, move |progress| {
        let (traces, settings) = (model.traces(&sources, progress)?, &model.settings);
        let plan = request.plan(&model, traces.iter().map(|named| named.outline(settings)))?;
        let sweep = core::Sweep::run_until(traces, &plan, settings, &|all| progress.step(all));
        Ok(Sweep {
            sweep: Arc::new(sweep.map_err(refuse)?),
            homes: Vec::new(),
        })
    })
}

/// The outline and the warnings of each trace in a source, as JSON.
#[pyfunction]
pub fn survey(py: Python<'_>, crew: Crew, model: Model, source: Source) -> PyResult<String> {
    crew.run(py, move |_| {
        let traces = model.traces_in(&source).map_err(refuse)?.into_iter();
        let found = traces.map(|named| (named.outline(&model.settings), named.warnings));
        to_json(&found.collect::<Vec<_>>())
    })
}

/// A trace that is kept elsewhere.
#[derive(Clone)]
struct Home {
    source: usize,
    /// Its place among the source's traces.
    place: usize,
    outline: Outline,
}

/// The traces of `source` at `places`, which must still be as long as they were in the survey.
fn fetch(model: &Model, source: &Source, places: &[(usize, f64)]) -> PyResult<Vec<NamedTrace>> {
    let traces = model.traces_in(source).map_err(refuse)?;
    let mut traces: Vec<_> = traces.into_iter().map(Some).collect();
    let take = |&(place, length_ms): &(usize, f64)| {
        let named = traces.get_mut(place).and_then(Option::take);
        let problem = "the file changed during the sweep, or differs between machines";
        (named.filter(|named| named.trace.end().ms() == length_ms))
            .ok_or_else(|| refuse(LoadError::new(source.as_ref().display(), problem)))
    };
    places.iter().map(take).collect()
}

/// The traces to replay, as [`fetch`] takes them, and the policies to replay them under.
type Order = (Vec<(usize, f64)>, Vec<String>);

/// The commands and figures of a job's runs, as JSON.
#[pyfunction]
pub fn run_job(
    py: Python<'_>,
    crew: Crew,
    model: Model,
    source: Source,
    order: Order,
) -> PyResult<String> {
    crew.run(py, move |progress| {
        let traces = fetch(&model, &source, &order.0)?;
        let strategies = load::strategies(&order.1, false).map_err(refuse)?;
        let outcomes = compare_until(&traces, &strategies, &model.settings, &|| progress.wanted());
        let runs = outcomes.map_err(refuse)?.into_iter();
        let runs: Vec<_> = runs.map(|run| (run.commands, run.figures)).collect();
        to_json(&runs)
    })
}

/// Some traces of one source, under some of the policies.
struct Job {
    traces: Range<usize>,
    policies: Range<usize>,
}

/// A sweep whose runs are made elsewhere. It holds no trace's rows.
#[pyclass(module = "slackline._native")]
pub struct Spread {
    model: Model,
    plan: Plan,
    homes: Vec<Home>,
    policies: Vec<String>,
    jobs: Vec<Job>,
    /// By trace, then by policy.
    runs: Vec<Option<(u64, Figures)>>,
}

#[pymethods]
impl Spread {
    /// `surveys` has each source's place and what [`survey`] found in it.
    #[new]
    fn new(model: Model, surveys: Vec<(PathBuf, String)>, request: Request) -> PyResult<Self> {
        let (mut homes, mut warnings) = (Vec::new(), Vec::new());
        for (source, (_, survey)) in surveys.iter().enumerate() {
            let found: Vec<(Outline, Vec<String>)> = from_json(survey)?;
            for (place, (outline, own)) in found.into_iter().enumerate() {
                homes.push(Home {
                    source,
                    place,
                    outline,
                });
                warnings.push(own);
            }
        }
        let names = homes.iter_mut();
        load::tell_apart(names.map(|home| (&*surveys[home.source].0, &mut home.outline.name)));
        for (home, warnings) in homes.iter().zip(&warnings) {
            model.warn_of(&home.outline.name, warnings);
        }
        model.warn(load::drop_short_sessions(&mut homes, |home| {
            home.outline.clone()
        }));
        let plan = request.plan(&model, homes.iter().map(|home| home.outline.clone()))?;
        let strategies = plan.strategies_for(homes.len()).map_err(refuse)?;
        for Home { outline, .. } in &homes {
            if let Some(refusal) = &outline.refusal {
                return Err(refuse(LoadError::new(&outline.name, refusal)));
            }
        }
        Ok(Self {
            jobs: jobs(&homes, strategies.len()),
            runs: vec![None; homes.len() * strategies.len()],
            policies: strategies.iter().map(ToString::to_string).collect(),
            model,
            plan,
            homes,
        })
    }

    /// How many traces, jobs and runs there are.
    fn counts(&self) -> (usize, usize, usize) {
        (self.homes.len(), self.jobs.len(), self.runs.len())
    }

    /// A job's source, and what [`run_job`] is to do with it.
    fn job(&self, job: usize) -> (usize, Order) {
        let Job { traces, policies } = &self.jobs[job];
        let homes = &self.homes[traces.clone()];
        let places = homes
            .iter()
            .map(|home| (home.place, home.outline.length_ms));
        let policies = self.policies[policies.clone()].to_vec();
        (homes[0].source, (places.collect(), policies))
    }

    /// Takes a job's result, and says how many runs that was.
    fn add(&mut self, job: usize, result: &str) -> PyResult<usize> {
        let (Job { traces, policies }, width) = (&self.jobs[job], self.policies.len());
        let row = |trace| policies.clone().map(move |policy| trace * width + policy);
        let runs: Vec<(u64, Figures)> = from_json(result)?;
        for (at, run) in traces.clone().flat_map(row).zip(&runs) {
            self.runs[at] = Some(*run);
        }
        Ok(runs.len())
    }

    fn finish(&mut self, py: Python<'_>, crew: Crew) -> PyResult<Sweep> {
        let runs = std::mem::take(&mut self.runs)
            .into_iter()
            .flatten()
            .collect();
        let homes = std::mem::take(&mut self.homes);
        let (plan, settings) = (self.plan.clone(), self.model.settings.clone());
        crew.run(py, move |_| {
            let outlines: Vec<_> = homes.iter().map(|home| home.outline.clone()).collect();
            let sweep = core::Sweep::from_runs(&outlines, runs, &plan, &settings);
            let sweep = Arc::new(sweep.map_err(refuse)?);
            let homes = sweep
                .pictured()
                .into_iter()
                .map(|at| homes[at].clone())
                .collect();
            Ok(Sweep { sweep, homes })
        })
    }
}

/// Short traces of one source share a job, and a long trace has its policies dealt over several.
fn jobs(homes: &[Home], policies: usize) -> Vec<Job> {
    let (mut jobs, mut load_ms) = (Vec::<Job>::new(), 0.0);
    for (at, home) in homes.iter().enumerate() {
        let own_ms = home.outline.length_ms * policies as f64;
        load_ms += own_ms;
        match jobs.last_mut() {
            Some(last) if homes[at - 1].source == home.source && load_ms <= JOB_MS => {
                last.traces.end += 1;
            }
            _ => {
                load_ms = own_ms;
                let each = ((JOB_MS / home.outline.length_ms) as usize).clamp(1, policies);
                jobs.extend((0..policies).step_by(each).map(|first| Job {
                    traces: at..at + 1,
                    policies: first..policies.min(first + each),
                }));
            }
        }
    }
    jobs
}

/// A finished sweep.
#[pyclass(frozen, module = "slackline._native")]
pub struct Sweep {
    sweep: Arc<core::Sweep>,
    /// Where the traces that its page pictures are, if it does not hold them.
    homes: Vec<Home>,
}

#[pymethods]
impl Sweep {
    fn json(&self) -> PyResult<String> {
        to_json(&*self.sweep)
    }

    /// The method, the table, the verdict and the experiment file.
    fn words(&self) -> (String, Vec<Vec<String>>, String, String) {
        let sweep = &self.sweep;
        (
            sweep.method(),
            sweep.table(),
            sweep.verdict(),
            sweep.experiment(),
        )
    }

    fn runs(&self, py: Python<'_>) -> PyResult<String> {
        #[derive(Serialize)]
        struct Run<'a> {
            #[serde(flatten)]
            outcome: &'a Outcome,
            family: &'a str,
            part: &'a str,
        }
        let run = |(outcome, family, part)| Run {
            outcome,
            family,
            part,
        };
        py.detach(|| to_json(&self.sweep.runs().map(run).collect::<Vec<_>>()))
    }

    fn write_csv(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        Ok(py.detach(|| self.sweep.results().write_csv(std::fs::File::create(path)?))?)
    }

    /// The sources that [`html`](Self::html) needs.
    fn pictured(&self) -> Vec<usize> {
        self.homes.iter().map(|home| home.source).collect()
    }

    fn html(
        &self,
        py: Python<'_>,
        crew: Crew,
        model: Model,
        pictured: Vec<Source>,
    ) -> PyResult<String> {
        let (sweep, homes) = (self.sweep.clone(), self.homes.clone());
        crew.run(py, move |_| {
            let mut traces = Vec::new();
            for (Home { place, outline, .. }, source) in homes.iter().zip(&pictured) {
                let mut named = fetch(&model, source, &[(*place, outline.length_ms)])?.remove(0);
                named.name.clone_from(&outline.name);
                traces.push(named);
            }
            match homes.is_empty() {
                true => sweep.html(),
                false => sweep.html_with(&traces.iter().collect::<Vec<_>>()),
            }
            .map_err(refuse)
        })
    }
}
