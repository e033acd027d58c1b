#![doc = include_str!("../README.md")]

mod buffer;
mod command_clock;
mod decision;
pub mod forecast;
mod frame_lock;
mod frame_pacer;
mod hint;
mod min_delay;
pub mod period;
mod policy;
mod steering;
mod throttle;
mod time;
mod timing;
mod world_clock;

pub use buffer::{Fate, InputBuffer, Insert, Step};
pub use command_clock::{CommandClock, Made};
pub use decision::{Decision, Reason};
pub use frame_pacer::FramePacer;
pub use hint::{Hint, HintThrottle, HintedClock, Response, response_help};
pub use min_delay::MinDelay;
pub use policy::{PolicyError, PolicySpec, parse_duration, policy_help};
pub use steering::MAX_BELOW_MIN_DELAY;
pub use throttle::{Packet, Throttle};
pub use time::{ClientTime, CommandNumber, Micros, Offset, ServerTime};
pub use timing::{OutOfRange, Pacing, PredictWhen, Timing, UnknownName};
pub use world_clock::WorldClock;
