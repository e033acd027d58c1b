//! The rates and limits that a client and its server agree on.

use crate::{CommandNumber, Micros, ServerTime};

/// The rates and limits of a game. Start from [`Timing::default`] and set fields.
///
/// A value outside its stated range is treated as the nearest one inside it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// How much input one command holds: 16 ms by default, from 1 ms to 1 s.
    pub quantum: Micros,
    /// The time between calls of [`Throttle::tick`](crate::Throttle::tick): 16 ms, from 1 ms to 1 s.
    pub tick: Micros,
    /// The share by which a clock may run fast or slow: 0.1, from 0 to 0.5.
    pub slew: f64,
    /// How many starved commands are extrapolated before prediction starts: 3, at most 64.
    pub extrapolate: u32,
    /// What `extrapolate` counts.
    pub predict_when: PredictWhen,
    /// How old a command may be and still be repeated: 500 ms, at most 10 s.
    pub stand_still_after: Micros,
    /// How far a target may lie above the least recent delay: 500 ms, at most 10 s.
    pub headroom: Micros,
    /// How long before it is due a command is accepted: 1 s, at most 60 s.
    pub max_lead: Micros,
}

/// When the server stops extrapolating and starts to predict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PredictWhen {
    /// After [`Timing::extrapolate`] starved commands in an unbroken run, however slightly late.
    #[default]
    Run,
    /// When more than [`Timing::extrapolate`] commands are missing at once, so that a client that
    /// is always a little late is never predicted.
    Late,
}

/// When a client makes and sends its commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pacing {
    /// On the first rendered frame after the command clock passes a quantum.
    #[default]
    Frame,
    /// At [`CommandClock::next_deadline`](crate::CommandClock::next_deadline), apart from rendering.
    Deadline,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            quantum: Micros::millis(16),
            tick: Micros::millis(16),
            slew: 0.1,
            extrapolate: 3,
            predict_when: PredictWhen::Run,
            stand_still_after: Micros::millis(500),
            headroom: Micros::millis(500),
            max_lead: Micros::millis(1000),
        }
    }
}

impl Timing {
    /// When the server needs command `number`.
    #[inline]
    pub fn due(&self, number: CommandNumber) -> ServerTime {
        ServerTime::ZERO + self.quantum * number.get()
    }

    /// The newest command that is due at `time`.
    #[inline]
    pub fn command_at(&self, time: ServerTime) -> CommandNumber {
        CommandNumber::new(time.get().div_euclid(self.quantum.get().max(1)))
    }

    /// These settings with every field inside its stated range.
    pub fn clamped(self) -> Self {
        let within =
            |span: Micros, least, most| span.clamp(Micros::millis(least), Micros::millis(most));
        Self {
            quantum: within(self.quantum, 1, 1000),
            tick: within(self.tick, 1, 1000),
            slew: if self.slew > 0.0 {
                self.slew.min(0.5)
            } else {
                0.0
            },
            extrapolate: self.extrapolate.min(64),
            predict_when: self.predict_when,
            stand_still_after: within(self.stand_still_after, 0, 10_000),
            headroom: within(self.headroom, 0, 10_000),
            max_lead: within(self.max_lead, 0, 60_000),
        }
    }

    /// How many ticks cover `span`; at least one.
    pub(crate) fn ticks_in(&self, span: Micros) -> usize {
        (span.get().max(1) as usize).div_ceil(self.tick.get() as usize)
    }

    /// `gap`, cut to what a clock may gain or lose in `elapsed`.
    #[inline]
    pub(crate) fn slewed(&self, gap: Micros, elapsed: Micros) -> Micros {
        let most = elapsed.max(Micros::ZERO).scaled(self.slew);
        gap.clamp(-most, most)
    }
}
