//! The WebAssembly inside the npm package. `../src` is its only caller.
//!
//! An instance holds one client or one server, and imports nothing. Numbers cross as arguments, with
//! times in milliseconds; bytes and JSON cross in the buffers of [`exchange`].

#![cfg(any(feature = "client", feature = "server"))]
#![allow(unsafe_code, reason = "an export needs `no_mangle`")]

#[cfg(feature = "client")]
mod client;
mod command;
mod exchange;
#[cfg(feature = "server")]
mod server;
