//! The spool, ingest, the Postgres writer, queries and the private database.
//!
//! ```text
//! tick → queue → spool on disk → COPY into Postgres
//!                              ↘ HTTP → ingest service → COPY into Postgres
//! ```
//!
//! A [`Pipeline`] takes records from the tick and delivers each at least once. Every record has a
//! key in the [`Database`], so one that is delivered twice is stored once.

pub mod control;
mod database;
mod error;
pub mod ingest;
mod pipeline;
mod private;
pub mod query;
mod schema;
mod store;
pub mod upkeep;

pub use database::Database;
pub use error::Error;
pub use pipeline::{Destination, Pipeline};
use slackline_fleet::wire as spool;
pub use slackline_fleet::{Limits, Receipt, Refusal};
