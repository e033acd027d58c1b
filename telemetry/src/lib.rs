//! All of Postgres: storing rows, the ingest service, upkeep, stored experiments and guardrails.
//!
//! ```text
//! tick → queue → spool on disk → COPY into Postgres
//!                              ↘ HTTP → ingest service → COPY into Postgres
//! ```
//!
//! A [`Pipeline`](slackline_fleet::Pipeline) delivers each record at least once. Every record has a
//! key in the [`Database`], so one that is delivered twice is stored once.

mod connection;
pub mod control;
mod database;
mod error;
pub mod health;
pub mod ingest;
pub mod jobs;
pub mod outcomes;
mod private;
mod pseudonyms;
pub mod query;
mod roles;
mod schema;
pub mod upkeep;
mod writer;

pub use database::Database;
pub use error::Error;
pub use pseudonyms::Pseudonyms;
pub use schema::Migrate;
