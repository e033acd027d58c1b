//! Keeps a player's input just in time: not waiting in a buffer, and not missing when it is due.
//!
//! The crate reads no clock and opens no socket; time is an argument. The client runs a
//! [`CommandClock`]. For each client the server runs an [`InputBuffer`], which says what to
//! simulate, and a [`Throttle`], which says where that client's clock should be. A [`WorldClock`]
//! applies the same policies to snapshots on their way down. Nothing allocates once it is built.
//!
//! ```
//! use slackline_throttle::*;
//!
//! let timing = Timing::default();
//! let delay = Micros::from_ms(30.0);
//! let mut clock = CommandClock::new(timing, ClientTime::new(0), Offset::from_ms(200.0));
//! let mut throttle = Throttle::new(timing, &"fixed:window=400,margin=2".parse()?);
//!
//! for frame in 0..600 {
//!     // The client makes the commands that its clock has passed, and sends them.
//!     let sent = ClientTime::new(frame * 16_000);
//!     let made = clock.advance(sent);
//!     let offsets = vec![clock.offset(); made.len()];
//!     let packet = Packet::new(sent, clock.offset(), made.first(), &offsets);
//!
//!     // The server measures the packet and answers with a target.
//!     let now = ServerTime::new(sent.get()) + delay;
//!     throttle.receive(now, &packet);
//!     if let Some(decision) = throttle.tick(now) {
//!         clock.steer(decision.target);
//!     }
//! }
//! // The clock started 200 ms ahead; now it leads by the delay and at most a quantum more.
//! assert!((30.0..50.0).contains(&clock.offset().ms()));
//! # Ok::<(), PolicyError>(())
//! ```

mod buffer;
mod command_clock;
mod decision;
pub mod forecast;
mod frame_pacer;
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
pub use policy::{PolicyError, PolicySpec, parse_duration, policy_help};
pub use throttle::{Packet, Throttle};
pub use time::{ClientTime, CommandNumber, Micros, Offset, ServerTime};
pub use timing::{Pacing, PredictWhen, Timing};
pub use world_clock::WorldClock;
