//! The native half of the Python package: `slackline._native`, typed in `_native.pyi`.
//!
//! Results cross as the JSON that the command line prints, so the two cannot drift apart.

#![cfg(feature = "python")]

mod convert;
mod model;
mod report;
mod source;
mod study;
mod sweep;
mod work;

use std::path::PathBuf;

use pyo3::prelude::*;
use slackline_analysis::{grid::Grid, research::load};

use crate::convert::refuse;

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
        convert::Refusal,
        files, grid,
        model::Model,
        report::{ReportBuilder, summed_columns},
        study::{inspect, plot, replay, timeline},
        sweep::{Sweep, SweepJobs, outlines, run_job, sweep},
    };
}
