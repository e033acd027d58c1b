//! From each player's totals to a verdict for each cohort. Reports and guardrails both read this.

mod analyze;
mod platforms;
mod results;
pub mod scope;
mod study;
mod totals;
mod units;
mod verdict;

pub use self::{
    platforms::PlatformTotals,
    results::{ArmReadout, CohortReadout, Decision, Plan, Reading, Readout, Verdict},
    study::Study,
    totals::{PlayerTotals, Totals},
};
