//! Reports, sweeps, training, Parquet and plots.

pub mod grid;
#[cfg(feature = "full")]
pub mod lab;
#[cfg(feature = "full")]
pub mod parquet;
pub mod report;
pub mod research;
#[cfg(feature = "full")]
pub mod train;
