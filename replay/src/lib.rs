//! Traces, importers, link models and runs in virtual time.

pub mod run;
