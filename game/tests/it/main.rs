//! The real server and real clients, in virtual time.

mod agreement;
mod chaos;
mod cheats;
mod codec;
mod gains;
mod heap;
mod lab_arena;
mod lab_pacing;
mod links;
mod machines;
mod protocol;
mod serving;
mod stage;
mod vehicles;
mod world;
