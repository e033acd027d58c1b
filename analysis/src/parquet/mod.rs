//! The database's rows as Parquet: exports, and the archive of old days.

mod archive;
mod cells;
mod export;
pub(crate) mod portable;
#[cfg(test)]
mod tests;

pub use archive::Archive;
pub use export::{Export, ExportError, tables};
