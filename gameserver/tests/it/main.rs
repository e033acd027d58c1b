//! A real server on real sockets.

mod addresses;
mod connections;
mod relay;
mod routes;
mod rows;
mod support;
mod tokens;
