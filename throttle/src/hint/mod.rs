//! Steering a client that has no clock of ours, through the hint that its game already sends.

mod clock;
mod doubt;
mod response;
mod throttle;

pub use clock::HintedClock;
pub use response::{Response, response_help};
pub use throttle::{Hint, HintThrottle};
