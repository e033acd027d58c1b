//! Experiment files, cohort assignment and statistics.
//!
//! ```
//! use slackline_experiments::{Config, Player};
//!
//! let config: Config = r#"
//!     [[experiment]]
//!     name = "windows"
//!     arm = [{ name = "short", policy = "fixed:window=100" }, { name = "acf", policy = "acf" }]
//! "#
//! .parse()?;
//! let mut player = Player::new("4711");
//! player.platform = "console";
//! let assignment = config.assign(&player);
//! assert_eq!(assignment.enrollments[0].cohort, "all");
//! # Ok::<(), slackline_experiments::Error>(())
//! ```

mod assign;
mod bucket;
mod change;
mod diff;
mod error;
mod file;
mod model;
mod phase;
pub mod readout;
pub mod stats;
mod target;
mod words;

pub use assign::{Assignment, Enrollment, Explanation, MAX_LIVE, Player};
pub use change::Change;
pub use error::Error;
pub use file::MAX_FILE_BYTES;
pub use model::{
    Arm, Cohort, CohortDefault, Config, Experiment, Guardrail, Layer, Origin, Settings,
};
pub use target::Target;
pub use words::{AssignedBy, Metric, State, Unit};

// SHIM: use slackline_throttle::Pacing
pub use slackline_throttle::Pacing;
