//! A sweep in this process, or cut into jobs that other processes run.

use std::{fs::File, ops::Range, path::PathBuf, sync::Arc};

use pyo3::prelude::*;
use slackline_analysis::research::{
    compare::{RunResult, compare},
    load::{self, LoadError, NamedTrace, Outline},
    results::{SWEEP_RUN, write_csv},
    sweep::{self as core, Plan, Runs},
};

use crate::{
    convert::{from_json, refuse, to_json},
    model::Model,
    source::Source,
    work::Workers,
};

/// About how much play one job replays. A job reads its whole file, so it should not be tiny, and
/// it is what a lost worker costs, so it should not be huge.
const JOB_MS: f64 = 20.0 * 3_600e3;

/// The fields of a [`core::Request`], in order.
type Request = (Vec<String>, Option<String>, f64, u64, bool, bool);

fn plan(request: Request, model: &Model, traces: &[Outline]) -> PyResult<Plan> {
    let (grids, current, holdout, seed, hindsight, refine) = request;
    let request = core::Request {
        grids,
        current,
        holdout,
        seed,
        hindsight,
        refine,
    };
    let plan = request.plan(traces, &model.settings).map_err(refuse)?;
    model.warn(plan.warnings.clone());
    Ok(plan)
}

#[pyfunction]
pub fn sweep(
    workers: Workers,
    model: Model,
    sources: Vec<Source>,
    request: Request,
) -> PyResult<Sweep> {
    workers.run(move |progress| {
        let traces = model.traces(&sources, progress)?;
        let outlines = Vec::from_iter(traces.iter().map(|named| named.outline(&model.settings)));
        let plan = plan(request, &model, &outlines)?;
        let sweep = core::Sweep::run(traces, plan, &|all| progress.step(all));
        let (sweep, plotted) = (Arc::new(sweep.map_err(refuse)?), Vec::new());
        Ok(Sweep { sweep, plotted })
    })
}

/// The outline and the warnings of each trace in a source, as JSON.
#[pyfunction]
pub fn outlines(workers: Workers, model: Model, source: Source) -> PyResult<String> {
    workers.run(move |_| {
        let traces = model.traces_in(&source).map_err(refuse)?.into_iter();
        let settings = &model.settings;
        let found = traces.map(|named| (named.outline(settings), named.warnings_under(settings)));
        to_json(&found.collect::<Vec<_>>())
    })
}

/// A trace whose rows are kept elsewhere.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct RemoteTrace {
    source: usize,
    /// Its index among the source's traces.
    index: usize,
    outline: Outline,
}

/// Reads the `wanted` traces of `source`, which must still be as long as their outlines say.
fn fetch(model: &Model, source: &Source, wanted: &[RemoteTrace]) -> PyResult<Vec<NamedTrace>> {
    let traces = model.traces_in(source).map_err(refuse)?;
    let mut traces: Vec<_> = traces.into_iter().map(Some).collect();
    let take = |RemoteTrace { index, outline, .. }: &RemoteTrace| {
        let named = traces.get_mut(*index).and_then(Option::take);
        let named = named.filter(|named| named.trace.end().ms() == outline.length_ms);
        let problem = "the file changed during the sweep, or differs between machines";
        let named =
            named.ok_or_else(|| refuse(LoadError::new(source.as_ref().display(), problem)))?;
        let name = outline.name.clone();
        Ok(NamedTrace { name, ..named })
    };
    wanted.iter().map(take).collect()
}

/// Runs a job from [`SweepJobs::job`], and gives its results as JSON.
#[pyfunction]
pub fn run_job(workers: Workers, model: Model, source: Source, job: String) -> PyResult<String> {
    workers.run(move |progress| {
        let (traces, policies): (Vec<RemoteTrace>, Vec<String>) = from_json(&job)?;
        let traces = fetch(&model, &source, &traces)?;
        let strategies = load::strategies(&policies, false).map_err(refuse)?;
        let wanted = |_| progress.wanted();
        to_json(&compare(&traces, &strategies, &model.settings, &wanted).map_err(refuse)?)
    })
}

/// Some traces of one source, under some of the policies.
struct Job {
    traces: Range<usize>,
    policies: Range<usize>,
}

/// A sweep whose runs are made elsewhere. It holds no trace's rows.
#[pyclass(module = "slackline._native")]
pub struct SweepJobs {
    runs: Runs,
    traces: Vec<RemoteTrace>,
    /// Those of the present round.
    jobs: Vec<Job>,
    /// By job. End to end they are in order of trace, then of policy.
    results: Vec<Vec<RunResult>>,
}

#[pymethods]
impl SweepJobs {
    /// `sources` has each source's path and its [`outlines`].
    #[new]
    fn new(model: Model, sources: Vec<(PathBuf, String)>, request: Request) -> PyResult<Self> {
        let (mut traces, mut warnings) = (Vec::new(), Vec::new());
        for (source, (_, outlines)) in sources.iter().enumerate() {
            let found: Vec<(Outline, Vec<String>)> = from_json(outlines)?;
            for (index, (outline, own)) in found.into_iter().enumerate() {
                traces.push(RemoteTrace {
                    source,
                    index,
                    outline,
                });
                warnings.push(own);
            }
        }
        let names = traces.iter_mut();
        load::disambiguate(names.map(|it| (&*sources[it.source].0, &mut it.outline.name)));
        for (trace, warnings) in traces.iter().zip(&warnings) {
            model.warn_of(&trace.outline.name, warnings);
        }
        let outline = |trace: &RemoteTrace| trace.outline.clone();
        model.warn(load::drop_short_sessions(&mut traces, outline));
        let plan = plan(request, &model, &Vec::from_iter(traces.iter().map(outline)))?;
        for RemoteTrace { outline, .. } in &traces {
            if let Some(refusal) = &outline.refusal {
                return Err(refuse(LoadError::new(&outline.name, refusal)));
            }
        }
        let runs = Runs::new(plan, traces.len());
        let jobs = jobs(&traces, runs.pending().len());
        Ok(Self {
            results: vec![Vec::new(); jobs.len()],
            jobs,
            runs,
            traces,
        })
    }

    /// How many traces there are, how many jobs in this round, and how many runs so far.
    fn counts(&self) -> (usize, usize, usize) {
        (self.traces.len(), self.jobs.len(), self.runs.planned())
    }

    /// A job's source, and the job as [`run_job`] takes it.
    fn job(&self, job: usize) -> PyResult<(usize, String)> {
        let Job { traces, policies } = &self.jobs[job];
        let policies = self.runs.pending()[policies.clone()].iter();
        let policies = Vec::from_iter(policies.map(ToString::to_string));
        let traces = &self.traces[traces.clone()];
        Ok((traces[0].source, to_json(&(traces, policies))?))
    }

    /// Takes a job's results, and says how many runs that was.
    fn add(&mut self, job: usize, results: &str) -> PyResult<usize> {
        self.results[job] = from_json(results)?;
        Ok(self.results[job].len())
    }

    /// Ends the round, whose jobs are all added, and says whether there is another.
    fn next_round(&mut self) -> PyResult<bool> {
        let results = self.results.drain(..).flatten().collect();
        self.runs.add(results).map_err(refuse)?;
        let pending = self.runs.pending().len();
        if pending > 0 {
            self.jobs = jobs(&self.traces, pending);
            self.results = vec![Vec::new(); self.jobs.len()];
        }
        Ok(pending > 0)
    }

    fn finish(&mut self, workers: Workers) -> PyResult<Sweep> {
        let (traces, runs) = (std::mem::take(&mut self.traces), self.runs.clone());
        workers.run(move |_| {
            let sweep = Arc::new(runs.finish());
            let plotted = Vec::from_iter(sweep.plotted().iter().map(|&at| traces[at].clone()));
            Ok(Sweep { sweep, plotted })
        })
    }
}

/// Short traces of one source share a job, and a long trace has its policies split over several.
fn jobs(traces: &[RemoteTrace], policies: usize) -> Vec<Job> {
    let (mut jobs, mut load_ms) = (Vec::<Job>::new(), 0.0);
    for (at, trace) in traces.iter().enumerate() {
        let own_ms = trace.outline.length_ms * policies as f64;
        load_ms += own_ms;
        match jobs.last_mut() {
            Some(last) if traces[at - 1].source == trace.source && load_ms <= JOB_MS => {
                last.traces.end += 1;
            }
            _ => {
                load_ms = own_ms;
                let each = ((JOB_MS / trace.outline.length_ms) as usize).clamp(1, policies);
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
    /// The traces that its page plots, if it does not hold them.
    plotted: Vec<RemoteTrace>,
}

#[pymethods]
impl Sweep {
    fn json(&self) -> PyResult<String> {
        to_json(&*self.sweep)
    }

    /// The method, the table, the verdict and the experiment file.
    fn conclusion(&self) -> (String, Vec<Vec<String>>, String, String) {
        let it = &self.sweep;
        (it.method(), it.table(), it.verdict(), it.experiment())
    }

    fn runs(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| to_json(&self.sweep.runs().collect::<Vec<_>>()))
    }

    fn write_csv(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        Ok(py.detach(|| write_csv(SWEEP_RUN, self.sweep.runs(), File::create(path)?))?)
    }

    /// The indices of the sources that [`html`](Self::html) needs.
    fn plotted(&self) -> Vec<usize> {
        self.plotted.iter().map(|trace| trace.source).collect()
    }

    fn html(&self, workers: Workers, model: Model, sources: Vec<Source>) -> PyResult<String> {
        let (sweep, plotted) = (self.sweep.clone(), self.plotted.clone());
        workers.run(move |_| {
            let mut traces = Vec::new();
            for (trace, source) in plotted.into_iter().zip(&sources) {
                traces.extend(fetch(&model, source, &[trace])?);
            }
            sweep.html(&traces).map_err(refuse)
        })
    }
}
