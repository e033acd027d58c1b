//! From each player's totals to a verdict for each cohort. Reports and guardrails both read this.

mod analyze;
mod arm_sums;
mod blockers;
mod cohort_sums;
mod headcount;
mod overlap;
mod platforms;
mod reader;
mod results;
pub mod scope;
mod study;
mod totals;
mod units;
mod verdict;

pub use self::{
    overlap::Span,
    platforms::PlatformTotals,
    reader::Reader,
    results::{
        ArmReadout, Blocker, CohortReadout, Decision, Outlier, Plan, Reading, Readout, Verdict,
    },
    study::Study,
    totals::{PlayerTotals, Totals},
};
