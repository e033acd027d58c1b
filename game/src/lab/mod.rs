//! Measures what players feel, with the real client and server in virtual time.
//!
//! One [`Setup`] serves three uses: [`run`] measures a [`Test`], a [`Playback`] records what each
//! machine shows, and a [`LiveGame`] lets a person play.
//!
//! ```
//! use slackline_game::Policies;
//! use slackline_game::lab::{self, Setup, Test};
//! use slackline_replay::Link;
//! use slackline_throttle::Micros;
//!
//! let link = Link::steady(Micros::millis(100), Micros::millis(100));
//! let setup = Setup::new(Policies::new("fixed:margin=2".parse()?), link);
//! let measures = lab::run(Test::DropShot, &setup)?;
//! assert_eq!((measures[0].name.as_str(), measures[0].mean), ("hit_share", Some(1.0)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arena;
mod error;
mod live;
mod measure;
mod misprediction;
mod playback;
mod scenario;
mod scenes;
mod setup;
mod test;
pub mod view;

pub use error::LabError;
pub use live::{Keys, LiveGame};
pub use measure::{Histogram, Measure, Unit};
pub use playback::{Milestone, Playback, Reading};
pub use setup::Setup;
pub use test::{Test, run};
