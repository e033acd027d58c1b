//! The library through its C functions. Every call that the header calls safe on the tick is made
//! through `support::on_tick`, which fails the test if it allocates or frees.

#![allow(unsafe_code, reason = "these are C's calls")]

mod arguments;
mod header;
mod observed;
mod play;
mod reports;
#[path = "../../../../tests/support/shared.rs"]
mod shared;
mod support;
mod tick;
mod world;
