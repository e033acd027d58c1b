//! Telemetry rows, histograms, recordings and their encoding.
//!
//! A game server describes a player once, as a [`Subject`], fills [`Counters`] on the tick, and
//! hands each finished [`Record`] to a [`Sink`]. None of that allocates for a [`Window`].
//!
//! Times named `time_us` are microseconds since 1970 in UTC.

mod counters;
pub mod frame;
mod health;
mod histogram;
mod outcome;
mod record;
mod recording;
mod repair;
mod subject;
mod window;

pub use counters::Counters;
pub use health::{Counts, ServerHealth};
pub use histogram::Histogram;
pub use outcome::Outcome;
pub use record::{Record, Sink};
pub use recording::{RecordedPacket, RecordedTick, Recording};
pub use repair::{MAX_TEXT_BYTES, Unusable};
pub use subject::{Enrollment, Subject};
pub use window::{Exposure, LastDecision, ShadowScore, SignalKind, Window};
