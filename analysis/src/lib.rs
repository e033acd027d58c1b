//! Reports, sweeps, training, Parquet and plots.

pub mod lab;
pub mod parquet;
pub mod report;
pub mod research;
pub mod train;
