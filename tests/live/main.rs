//! `serve`, `bots` and `demo` as processes, with real sockets and a real Postgres.

mod demo;
mod engines;
mod ephemeral;
mod fleet;
mod guards;
mod models;
mod serve;
mod sideways;
mod support;
