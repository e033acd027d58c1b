//! A small shooter: flat ground, walls, three stances, a dash and a rifle.

mod body;
pub(crate) mod combat;
mod map;
pub(crate) mod movement;

pub use body::Body;
pub(crate) use body::FIELDS;
pub use combat::{aim, can_see};
pub use map::{HALF_SIDE, MAX_SEATS, RADIUS, WALLS, Wall};
pub use movement::{RUN_SPEED, head};
