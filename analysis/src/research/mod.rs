//! Captures from files, comparisons of policies on them, sweeps, plots and their reports.

pub mod compare;
pub mod inspect;
pub mod load;
mod named;
#[cfg(feature = "full")]
mod parquet;
pub(crate) mod plot;
pub mod results;
pub mod sweep;
pub mod timeline;
