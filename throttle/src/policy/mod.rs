//! Policies: each turns what has been seen of a link into a target.
//!
//! A new policy is one file, and one line in `kinds.rs`.

mod constant;
mod ddnet;
mod error;
mod extremes;
mod forecast;
mod interface;
mod keys;
mod kinds;
mod neteq;
mod quantile;
mod smoothed;
mod spec;
mod tracker;
mod window;

pub(crate) use ddnet::RiseRate;
pub use error::PolicyError;
pub(crate) use interface::{Observation, Policy};
pub use keys::parse_duration;
pub(crate) use keys::{Key, Params, Range, help_entry};
pub use kinds::policy_help;
pub use spec::PolicySpec;
