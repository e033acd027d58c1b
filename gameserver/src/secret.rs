//! SHIM: use slackline_http::{BadSecret, Secret}, and delete this file.

pub use slackline_http::{BadSecret, Secret};
