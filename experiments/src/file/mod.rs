//! Experiment files: TOML in, TOML out. The database stores the same text.

mod diff;
mod metrics;
mod normalize;
mod read;
mod rules;
mod schema;
mod write;

pub use read::MAX_FILE_BYTES;
