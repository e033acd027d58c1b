//! The wire format, the server and client state machines, and the arena.
