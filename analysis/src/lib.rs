//! Reports, sweeps, training, Parquet and plots.

pub mod grid;
#[cfg(feature = "full")]
pub mod lab;
pub mod outcomes;
#[cfg(feature = "full")]
pub mod parquet;
pub mod report;
pub mod research;
#[cfg(feature = "full")]
pub mod train;
