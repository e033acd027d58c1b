//! Captures from files, sweeps, plots and their reports.

pub mod load;
mod parquet;
