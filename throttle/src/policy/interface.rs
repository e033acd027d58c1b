//! What every policy implements.

use super::keys::{Key, Params};
use crate::{Micros, Reason, Timing};

/// A policy's name, its keys and how to build it.
#[derive(Debug)]
pub(super) struct Kind {
    pub name: &'static str,
    pub about: &'static str,
    pub keys: &'static [Key],
    pub build: fn(&Params, &Timing) -> Box<dyn Policy>,
}

/// Delays, needs and offsets here all count from one arbitrary zero.
pub(crate) trait Policy: Send + Sync {
    /// Takes each packet's arrival time and delay.
    fn packet(&mut self, _at: Micros, _delay: Micros) {}

    fn tick(&mut self, seen: &Observation) -> Choice;

    /// Forgets the past without allocating.
    fn reset(&mut self);
}

/// What a policy is told on each tick.
pub(crate) struct Observation {
    pub now: Micros,
    /// Ticks since the client's first packet.
    pub ticks: u64,
    /// The offset that would have put this tick's signal at zero; see [`Throttle`](crate::Throttle).
    pub need: Micros,
    /// The offset last reported.
    pub offset: Micros,
    /// The min delay of the last few seconds.
    pub min_delay: Micros,
    /// The sender's usual time between packets. A command waits up to this long for its packet,
    /// which adds a sawtooth of this height to the need: the frame beat.
    pub frame_time: Micros,
    /// Whether frames keep in step with the quantum. There is then no beat, and `need` holds the
    /// wait of a whole frame.
    pub is_in_step: bool,
}

/// A policy's answer: the target is `need + margin`. The fields are those of a
/// [`Decision`](crate::Decision).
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
