//! Statistics over units of assignment. docs/statistics.md gives the formulas.
//!
//! ```
//! use slackline_experiments::stats::{Method, Observation, Sample};
//!
//! // Each player's starved commands, over all of their commands.
//! let arm = |players: [(f64, f64); 3]| -> Sample {
//!     players.map(|(starved, all)| Observation::ratio(starved, all)).into_iter().collect()
//! };
//! let control = arm([(30.0, 900.0), (5.0, 400.0), (44.0, 1000.0)]);
//! let longer = arm([(2.0, 700.0), (9.0, 800.0), (0.0, 300.0)]);
//! let comparison = longer.against(&control, Method::fixed_horizon());
//! assert!((comparison.difference.unwrap() - (11.0 / 1800.0 - 79.0 / 2300.0)).abs() < 1e-12);
//! ```

mod arms;
mod cap;
mod checks;
mod comparison;
mod method;
mod observation;
mod sample;
mod sketch;
mod tail;

pub use arms::Arms;
pub use cap::{Cap, CapSurvey};
pub use checks::{CohortDifference, SampleRatio};
pub use comparison::{Comparison, holm};
pub use method::Method;
pub use observation::Observation;
pub use sample::Sample;
pub use tail::Tail;
