//! Measures what players feel, with the real client and server in virtual time.
//!
//! ```
//! use slackline_game::Policies;
//! use slackline_game::lab::{Setup, Test};
//! use slackline_throttle::Micros;
//!
//! let mut setup = Setup::new(Policies::new("fixed:margin=2".parse()?));
//! (setup.up, setup.down) = (Micros::millis(100), Micros::millis(100));
//! let measures = slackline_game::lab::run(Test::DropShot, &setup)?;
//! assert_eq!((measures[0].name.as_str(), measures[0].mean), ("hit_share", Some(1.0)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arena;
mod measure;
mod misprediction;
mod setup;
mod stage;
mod test;

pub use measure::{Histogram, Measure, Unit};
pub use setup::{LabError, Setup};
pub use stage::Moment;
pub use test::{Test, run, watch};

#[doc(hidden)]
pub mod film;
#[doc(hidden)]
pub mod seat;
