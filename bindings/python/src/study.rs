//! `replay`, `inspect`, and one run as rows or as a picture.

use pyo3::prelude::*;
use rayon::prelude::*;
use slackline_analysis::research::{
    compare::{Outcome, Summary, compare_until},
    inspect::Inspection,
    load::{self, LoadError},
    timeline::{CsvTimeline, picture},
};

use crate::{
    model::{Model, only},
    refuse,
    source::Source,
    to_json,
    work::Crew,
};

/// The outcomes and their summaries, as JSON. Without `policies`, each recording has its own.
#[pyfunction]
pub fn replay(
    py: Python<'_>,
    crew: Crew,
    model: Model,
    sources: Vec<Source>,
    policies: Option<Vec<String>>,
    hindsight: bool,
) -> PyResult<(String, String)> {
    crew.run(py, move |progress| {
        let settings = &model.settings;
        let outcomes = if let Some(policies) = policies {
            let strategies = load::strategies(&policies, hindsight).map_err(refuse)?;
            let traces = model.traces(&sources, progress)?;
            model.warn(load::price_warning(&policies, settings.price));
            let total = (traces.len() * strategies.len()) as u64;
            compare_until(&traces, &strategies, settings, &|| progress.step(total))
        } else {
            let traces = model.traces(&sources, progress)?;
            let replay = |named| {
                let own = [load::recorded_strategy(named)?];
                let step = || progress.step(traces.len() as u64);
                compare_until(std::slice::from_ref(named), &own, settings, &step)
            };
            let each: Result<Vec<_>, _> = traces.par_iter().map(replay).collect();
            each.map(|each| each.concat())
        };
        let outcomes = outcomes.map_err(refuse)?;
        let summaries = Summary::by_policy(&outcomes).concat();
        Ok((to_json(&outcomes)?, to_json(&summaries)?))
    })
}

fn inspections(model: &Model, source: &Source) -> Result<Vec<Inspection>, LoadError> {
    let describe = |capture| Inspection::of(&source.name(), capture, &model.settings);
    let captures = source.captures(&model.options)?;
    captures.into_iter().map(describe).collect()
}

/// For each source, its inspections as JSON.
#[pyfunction]
pub fn inspect(
    py: Python<'_>,
    crew: Crew,
    model: Model,
    sources: Vec<Source>,
) -> PyResult<Vec<String>> {
    crew.run(py, move |progress| {
        // Each becomes JSON at once, which lets go of its rows.
        let one = |source| {
            if progress.wanted().is_break() {
                return Ok(String::new());
            }
            let json = to_json(&inspections(&model, source).map_err(refuse)?);
            let _ = progress.step(sources.len() as u64);
            json
        };
        // Collected first, so that the error is always that of the first bad source.
        let all: Vec<_> = sources.par_iter().with_max_len(1).map(one).collect();
        all.into_iter().collect()
    })
}

/// A row of CSV for each client frame.
#[pyfunction]
pub fn timeline(
    py: Python<'_>,
    crew: Crew,
    model: Model,
    source: Source,
    policy: String,
) -> PyResult<String> {
    crew.run(py, move |progress| {
        let strategy = load::strategy(&policy).map_err(refuse)?;
        let named = model.trace(&source, progress)?;
        let mut text = Vec::new();
        let mut rows = CsvTimeline::new(&mut text);
        Outcome::of(&named, &strategy, &model.settings, &mut rows).map_err(refuse)?;
        rows.finish()?;
        String::from_utf8(text).map_err(refuse)
    })
}

/// SVG: of a run under `policy`, or else of the link.
#[pyfunction]
pub fn plot(
    py: Python<'_>,
    crew: Crew,
    model: Model,
    source: Source,
    policy: Option<String>,
) -> PyResult<String> {
    crew.run(py, move |progress| {
        let Some(policy) = policy else {
            let one = inspections(&model, &source).and_then(|all| only(&source.name(), all));
            let one = one.map_err(refuse)?;
            model.warn_of(&one.file, &one.warnings);
            return one.picture(&model.settings).map_err(refuse);
        };
        let strategy = load::strategy(&policy).map_err(refuse)?;
        let named = model.trace(&source, progress)?;
        picture(&named, &strategy, &model.settings, None).map_err(refuse)
    })
}
