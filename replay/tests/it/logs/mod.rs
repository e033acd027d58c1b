//! The output of measuring tools. The logs are simulated.

mod flent;
mod fping;
mod irtt;
mod mahimahi;
mod simulated;
mod stamps;
mod summaries;
mod unix;
mod windows;
