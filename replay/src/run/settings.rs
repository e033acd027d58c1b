//! The options of the replay model.

use std::{ops::RangeInclusive, sync::Arc};

use slackline_throttle::{CommandNumber, Micros, Offset, OutOfRange, Pacing, ServerTime, Timing};

use super::{Frames, RunError};
use crate::Trace;

/// Everything about a run but its trace and policy. Start from [`Settings::default`].
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The game's rates and limits. The offset stays within 0 and the floor plus its `headroom`;
    /// `max_lead` follows from that.
    pub timing: Timing,
    /// Milliseconds of buffering that a starved command is worth: 500.
    pub price: f64,
    /// The link's min delay, in place of the trace's; at most 30 s.
    pub floor: Option<Micros>,
    /// How far above the floor the offset starts: 32 ms.
    pub start: Micros,
    /// When the client renders: 60 times a second.
    pub frames: Frames,
    /// When the client makes and sends its commands: on frames.
    pub pacing: Pacing,
    /// The link that targets take, repeating if it is short. Without one they take the floor.
    pub downlink: Option<Arc<Trace>>,
    /// Commands due before this are not scored: 5 s.
    pub warm_up: Micros,
    /// Nor are those due within this of the end: 1 s.
    pub tail: Micros,
    /// The length of the telemetry intervals that the observer gets: 10 s.
    pub interval: Micros,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            timing: Timing::default(),
            price: 500.0,
            floor: None,
            start: Micros::millis(32),
            frames: Frames::Steady(60.0),
            pacing: Pacing::Frame,
            downlink: None,
            warm_up: Micros::millis(5000),
            tail: Micros::millis(1000),
            interval: Micros::millis(10_000),
        }
    }
}

impl Settings {
    pub(super) fn check(&self, floor: Micros) -> Result<(), RunError> {
        OutOfRange::check("price", self.price, 0.0..=1e9)?;
        OutOfRange::check_ms("floor", floor, 0.0..=30e3)?;
        OutOfRange::check_ms("start", self.start, -10e3..=10e3)?;
        OutOfRange::check_ms("warm-up", self.warm_up, 0.0..=86_400e3)?;
        OutOfRange::check_ms("tail", self.tail, 0.0..=86_400e3)?;
        self.timing.validate()?;
        self.frames.check()
    }

    /// The highest offset on a link with this floor.
    pub(super) fn ceiling(&self, floor: Micros) -> Offset {
        Offset::ZERO + floor + self.timing.headroom
    }

    pub(super) fn first_offset(&self, floor: Micros) -> Offset {
        (Offset::ZERO + floor + self.start).clamp(Offset::ZERO, self.ceiling(floor))
    }

    pub(super) fn first_scored(&self) -> CommandNumber {
        let just_before = ServerTime::ZERO + self.warm_up - Micros::new(1);
        self.timing.command_at(just_before) + 1
    }

    pub(super) fn scored_commands(
        &self,
        length: Micros,
    ) -> Result<RangeInclusive<CommandNumber>, RunError> {
        let last = self
            .timing
            .command_at(ServerTime::ZERO + length - self.tail);
        let scored = self.first_scored()..=last;
        if scored.is_empty() {
            return Err(RunError::TooShort {
                length,
                warm_up: self.warm_up,
                tail: self.tail,
            });
        }
        Ok(scored)
    }
}
