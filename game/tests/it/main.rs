//! The real server and real clients, in virtual time.

mod agreement;
mod chaos;
mod cheats;
mod codec;
mod gains;
mod lab_arena;
mod lab_pacing;
mod links;
mod machines;
mod protocol;
mod serving;
#[path = "../../../tests/support/shared.rs"]
mod shared;
mod stage;
mod vehicles;
mod world;
