//! The database's rows as Parquet: exports, and the archive of old days.

#[cfg(unix)]
mod archive;
#[cfg(unix)]
mod cells;
#[cfg(unix)]
mod export;
pub(crate) mod portable;
#[cfg(test)]
mod tests;

#[cfg(unix)]
pub use archive::Archive;
#[cfg(unix)]
pub use export::{Export, ExportError, tables};
