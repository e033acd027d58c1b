//! A real server on real sockets.

mod connections;
mod routes;
mod rows;
mod support;
mod tokens;
