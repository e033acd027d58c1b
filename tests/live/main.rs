//! `serve`, `bots` and `demo` as processes, with real sockets and a real Postgres.

mod demo;
mod fleet;
mod guards;
mod serve;
mod support;
