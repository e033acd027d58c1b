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
//! let player = Player { platform: "console", ..Player::new("4711") };
//! let assignment = config.assign(&player);
//! assert_eq!(assignment.enrollments[0].cohort, "all");
//! # Ok::<(), slackline_experiments::Error>(())
//! ```

mod assign;
mod bucket;
mod change;
mod choices;
mod error;
mod file;
pub mod guardrail;
mod harm;
pub mod hidden;
mod metric;
mod model;
mod model_files;
mod outcome;
mod phase;
pub mod readout;
mod recovery;
mod settings;
pub mod stats;
mod target;

pub use assign::{Assignment, Enrollment, Explanation};
pub use change::Change;
pub use choices::{AssignedBy, State, Unit};
pub use error::Error;
pub use file::MAX_FILE_BYTES;
pub use metric::{Better, Metric, OutcomeMetric, Scale};
pub use model::{
    Arm, Cohort, CohortDefault, Config, Experiment, Guardrail, Layer, MAX_LIVE, Origin,
};
pub use model_files::{MAX_MODELS, MODEL_NAME_PREFIX, name_by_content};
pub use outcome::{Missing, NotAPeriod, Outcome, OutcomeKind, Period};
pub use settings::Settings;
pub use target::{Player, Target};
