//! The client's half of a connection.

mod outbox;
mod session;
mod world;

pub use session::{Advance, ClientSession};
