//! `replay`, `inspect`, and one run as rows or as a plot.

use pyo3::prelude::*;
use rayon::prelude::*;
use slackline_analysis::research::{
    compare::{Summary, as_recorded, compare},
    inspect::Inspection,
    load::{self, LoadError},
    timeline::{svg, write_csv},
};

use crate::{
    convert::{refuse, to_json},
    model::Model,
    source::Source,
    work::Workers,
};

/// The runs and their summaries, as JSON. Without `policies`, each recording has its own.
#[pyfunction]
pub fn replay(
    workers: Workers,
    model: Model,
    sources: Vec<Source>,
    policies: Option<Vec<String>>,
    hindsight: bool,
) -> PyResult<(String, String)> {
    workers.run(move |progress| {
        let strategies = policies.as_ref().map(|it| load::strategies(it, hindsight));
        let strategies = strategies.transpose().map_err(refuse)?;
        let (traces, settings) = (model.traces(&sources, progress)?, &model.settings);
        let results = match strategies {
            Some(all) => compare(&traces, &all, settings, &|total| progress.step(total)),
            None => as_recorded(&traces, settings, &|total| progress.step(total)),
        };
        let results = results.map_err(refuse)?;
        let summaries = Summary::by_policy(&results).concat();
        Ok((to_json(&results)?, to_json(&summaries)?))
    })
}

fn inspections(model: &Model, source: &Source) -> Result<Vec<Inspection>, LoadError> {
    let describe = |capture| Inspection::of(&source.name(), capture, &model.settings);
    let captures = source.captures(&model.options)?;
    captures.into_iter().map(describe).collect()
}

/// For each source, its inspections as JSON.
#[pyfunction]
pub fn inspect(workers: Workers, model: Model, sources: Vec<Source>) -> PyResult<Vec<String>> {
    workers.run(move |progress| {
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
    workers: Workers,
    model: Model,
    source: Source,
    policy: String,
) -> PyResult<String> {
    workers.run(move |progress| {
        let strategy = load::strategy(&policy).map_err(refuse)?;
        let named = model.trace(&source, progress)?;
        let mut text = Vec::new();
        write_csv(&named, &strategy, &model.settings, &mut text).map_err(refuse)?;
        String::from_utf8(text).map_err(refuse)
    })
}

/// SVG: of a run under `policy`, or else of the link.
#[pyfunction]
pub fn plot(
    workers: Workers,
    model: Model,
    source: Source,
    policy: Option<String>,
) -> PyResult<String> {
    workers.run(move |progress| {
        let Some(policy) = policy else {
            let one = inspections(&model, &source).and_then(|all| load::only(&source.name(), all));
            let one = one.map_err(refuse)?;
            model.warn_of(&one.file, &one.warnings);
            return one.svg(&model.settings).map_err(refuse);
        };
        let strategy = load::strategy(&policy).map_err(refuse)?;
        let named = model.trace(&source, progress)?;
        svg(&named, &strategy, &model.settings, None).map_err(refuse)
    })
}
