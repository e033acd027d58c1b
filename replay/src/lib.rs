//! Traces, importers, link models and runs in virtual time.

mod error;
pub mod import;
pub mod profile;
pub mod run;
pub mod shape;
pub mod table;
mod text;
pub mod trace;

pub use error::ReadError;
pub use profile::Profile;
pub use trace::Trace;
