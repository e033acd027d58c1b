//! SHIM: use slackline_telemetry::Pseudonyms, and delete this file.

pub use slackline_telemetry::Pseudonyms;
