//! Traces, importers, link models and runs in virtual time.

mod delay_line;
mod error;
pub mod import;
mod link;
pub mod profile;
pub mod run;
pub mod shape;
pub mod table;
mod text;
pub mod trace;

pub use delay_line::DelayLine;
pub use error::ReadError;
pub use link::{Link, OneWay};
pub use profile::Profile;
pub use trace::Trace;
