//! Policies: each turns what has been seen of a link into a target.
//!
//! A new policy is one file and one line in [`KINDS`].

mod constant;
mod extremes;
mod keys;
mod neteq;
mod quantile;
mod smoothed;
mod spec;
mod window;

pub use keys::parse_duration;
pub(crate) use keys::{Key, Range};
pub use spec::{PolicyError, PolicySpec, policy_help};

use crate::{Micros, Reason, Timing};

const KINDS: &[Kind] = &[
    constant::NONE,
    window::FIXED,
    window::CROSSINGS,
    window::ACF,
    window::PSD,
    crate::forecast::FORECAST,
    constant::CONSTANT,
    smoothed::EWMA,
    quantile::QUANTILE,
    neteq::NETEQ,
    quantile::SPEEX,
    window::CS2,
    smoothed::UNITY,
    smoothed::LIGHTYEAR,
];

/// A policy's name, its keys and how to build it.
#[derive(Debug)]
pub(crate) struct Kind {
    pub name: &'static str,
    pub about: &'static str,
    pub keys: &'static [Key],
    pub build: fn(&PolicySpec, &Timing) -> Box<dyn Policy>,
}

/// Delays, needs and offsets here all count from one arbitrary zero.
pub(crate) trait Policy: Send {
    fn packet(&mut self, _arrival: &Arrival) {}

    fn tick(&mut self, seen: &Seen) -> Choice;

    /// Forgets the past without allocating.
    fn reset(&mut self);
}

/// One packet.
pub(crate) struct Arrival {
    pub at: Micros,
    pub delay: Micros,
}

/// One tick.
pub(crate) struct Seen {
    pub now: Micros,
    /// Ticks since the client's first packet.
    pub ticks: u64,
    pub need: Micros,
    /// The offset last reported.
    pub offset: Micros,
    /// The least recent delay.
    pub base: Micros,
    /// The height of the sawtooth that the sender's own rhythm adds to the need.
    pub beat: Micros,
}

/// A policy's answer: the target is `need + margin`.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub need: Micros,
    pub margin: Micros,
    pub window: Option<Micros>,
    pub risk: Option<f32>,
    pub reason: Reason,
}

impl Choice {
    pub fn new(need: Micros, margin: Micros, reason: Reason) -> Self {
        Self {
            need,
            margin,
            window: None,
            risk: None,
            reason,
        }
    }
}
