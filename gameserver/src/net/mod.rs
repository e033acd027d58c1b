//! The network thread: authenticated UDP in, stamped packets to the tick, and the tick's packets out.
//!
//! All decryption, encryption and system calls happen here, so the tick does none of them.

mod admission;
mod clients;
mod connection;
mod handshake;
mod messages;
mod sockets;
mod thread;
mod tokens;
mod wire;

pub(crate) use admission::Admission;
pub(crate) use clients::Clients;
pub(crate) use messages::{ConnectionId, Inbound, Outbound};
pub(crate) use sockets::Sockets;
pub(crate) use thread::NetworkThread;
pub(crate) use tokens::Tokens;
