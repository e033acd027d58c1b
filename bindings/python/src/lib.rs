//! The native half of the Python package: `slackline._native`, typed in `_native.pyi`.
//!
//! Results cross as the JSON that the command line prints, so the two cannot drift apart.

#![cfg(feature = "python")]

mod model;
mod report;
mod source;
mod study;
mod sweep;
mod work;

use std::path::PathBuf;

use pyo3::{exceptions::PyValueError, prelude::*};
use slackline_analysis::{grid::Grid, research::load};

pyo3::create_exception!(
    slackline._native,
    Refusal,
    PyValueError,
    "Bad input, in the command line's words. The Python half raises it as `InputError`."
);

fn refuse(cause: impl std::fmt::Display) -> PyErr {
    Refusal::new_err(cause.to_string())
}

fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(refuse)
}

fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(refuse)
}

/// The captures that files and folders hold, each once.
#[pyfunction]
fn files(paths: Vec<PathBuf>) -> PyResult<Vec<PathBuf>> {
    load::distinct_files(&paths).map_err(refuse)
}

/// Rows in aligned columns, of which the first `labels` are set to the left.
#[pyfunction]
fn grid(rows: Vec<Vec<String>>, labels: usize) -> String {
    Grid::from_rows(&rows, labels).to_string()
}

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::{
        Refusal, files, grid,
        model::Model,
        report::{Tally, summed_columns},
        study::{inspect, plot, replay, timeline},
        sweep::{Spread, Sweep, run_job, survey, sweep},
    };
}
