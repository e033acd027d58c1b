//! Reports, sweeps, training, Parquet and plots.

pub mod parquet;
pub mod report;
pub mod research;
pub mod train;
