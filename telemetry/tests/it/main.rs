//! The pipeline against a real Postgres, real sockets and real processes.

mod backups;
mod bad_rows;
mod certificates;
mod control;
mod crashes;
mod destinations;
mod folding;
mod formats;
mod hosting;
mod ingest;
mod jobs;
mod odd_times;
mod outages;
mod outcomes;
mod privacy;
mod private_database;
mod proxy;
mod retention;
mod schema;
mod server;
#[allow(dead_code, reason = "these tests read no outside data")]
#[path = "../../../tests/support/shared.rs"]
mod shared;
mod support;
mod tls;
mod totals;
