//! Work on captures, with no live server: loading, comparing policies, sweeps and plots.

pub mod compare;
mod error;
#[cfg(feature = "full")]
pub mod flags;
pub mod inspect;
pub mod load;
mod named;
#[cfg(feature = "full")]
pub(crate) mod parquet;
pub(crate) mod plot;
pub mod results;
pub mod series;
pub mod sweep;
pub mod timeline;
pub mod warnings;
