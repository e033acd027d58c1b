//! The rates and limits that a client and its server agree on.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use crate::{CommandNumber, Micros, ServerTime};

/// The rates and limits of a game. Start from [`Timing::default`] and set fields.
///
/// No value is ever adjusted silently. [`validate`](Self::validate) names one that is out of
/// range, and every constructor in this crate panics with the same message.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// How much input one command holds: 16 ms by default, from 1 ms to 1 s.
    pub quantum: Micros,
    /// The time between server ticks: 16 ms, from 1 ms to 1 s.
    pub tick: Micros,
    /// The share by which a client's clock may run fast or slow: 0.1, from 0 to 0.5.
    pub slew: f64,
    /// How many starved commands are extrapolated before prediction starts: 3, at most 64.
    pub extrapolate: u32,
    /// How those starved commands are counted.
    pub predict_when: PredictWhen,
    /// How old a command may be and still be repeated: 500 ms, at most 10 s.
    pub stand_still_after: Micros,
    /// How far a target may lie above the min recent delay: 500 ms, at most 10 s.
    pub headroom: Micros,
    /// How long before it is due a command is accepted: 1 s, from one quantum to 60 s.
    pub max_lead: Micros,
}

/// When the server stops waiting for a missing command and predicts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum PredictWhen {
    /// `Late` for a policy whose goal runs late on purpose, and `Run` for any other.
    /// See [`for_policy`](Self::for_policy).
    #[default]
    Auto,
    /// After [`Timing::extrapolate`] starved commands in an unbroken run, however slightly late.
    Run,
    /// When more than [`Timing::extrapolate`] commands are missing at once, so that a client that
    /// is always a little late is never predicted.
    Late,
}

/// When a client makes and sends its commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Pacing {
    /// On the first rendered frame after the command clock passes a quantum.
    #[default]
    Frame,
    /// At [`CommandClock::next_deadline`](crate::CommandClock::next_deadline), apart from rendering.
    Deadline,
}

/// A setting outside its range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutOfRange {
    /// The setting's name.
    pub name: &'static str,
    value: f64,
    range: (f64, f64),
    unit: &'static str,
}

impl OutOfRange {
    /// Checks a plain number.
    ///
    /// # Errors
    /// If `value` is outside `range`, or is NaN.
    pub fn check(name: &'static str, value: f64, range: RangeInclusive<f64>) -> Result<(), Self> {
        let is_inside = range.contains(&value);
        is_inside.then_some(()).ok_or(Self {
            name,
            value,
            range: range.into_inner(),
            unit: "",
        })
    }

    /// Checks a length of time against a range in milliseconds.
    ///
    /// # Errors
    /// If `value` is outside `range`.
    pub fn check_ms(
        name: &'static str,
        value: Micros,
        range: RangeInclusive<f64>,
    ) -> Result<(), Self> {
        let unit = " ms";
        Self::check(name, value.ms(), range).map_err(|error| Self { unit, ..error })
    }
}

impl fmt::Display for OutOfRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ((min, max), unit) = (self.range, self.unit);
        write!(f, "the {} is {}{unit}; ", self.name, self.value)?;
        write!(f, "expected {min} to {max}{unit}")
    }
}

impl std::error::Error for OutOfRange {}

/// Text that names no variant of [`Pacing`] or [`PredictWhen`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnknownName {
    expected: &'static str,
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected {}", self.expected)
    }
}

impl std::error::Error for UnknownName {}

macro_rules! named {
    ($type:ty, $expected:literal, $($variant:ident = $name:literal),*) => {
        impl $type {
            /// The name in flags, experiment files and rows.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $type {
            type Err = UnknownName;

            fn from_str(text: &str) -> Result<Self, UnknownName> {
                let is_named = |it: &Self| it.name().eq_ignore_ascii_case(text.trim());
                let found = [$(Self::$variant),*].into_iter().find(is_named);
                found.ok_or(UnknownName { expected: $expected })
            }
        }
    };
}

named! { Pacing, "frame or deadline", Frame = "frame", Deadline = "deadline" }
named! { PredictWhen, "auto, run or late", Auto = "auto", Run = "run", Late = "late" }

impl Default for Timing {
    fn default() -> Self {
        Self {
            quantum: Micros::millis(16),
            tick: Micros::millis(16),
            slew: 0.1,
            extrapolate: 3,
            predict_when: PredictWhen::Auto,
            stand_still_after: Micros::millis(500),
            headroom: Micros::millis(500),
            max_lead: Micros::millis(1000),
        }
    }
}

impl Timing {
    /// The values that [`slew`](Self::slew) may take.
    pub const SLEW_RANGE: RangeInclusive<f64> = 0.0..=0.5;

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

    /// When the tick with this number is due.
    #[inline]
    pub fn tick_time(&self, tick: i64) -> ServerTime {
        ServerTime::ZERO + self.tick * tick
    }

    /// The number of the newest tick that is due at `time`.
    #[inline]
    pub fn tick_at(&self, time: ServerTime) -> i64 {
        time.get().div_euclid(self.tick.get().max(1))
    }

    /// Checks every field against its stated range.
    ///
    /// # Errors
    /// Names the first field that is out of range.
    pub fn validate(&self) -> Result<(), OutOfRange> {
        OutOfRange::check_ms("quantum", self.quantum, 1.0..=1e3)?;
        OutOfRange::check_ms("tick", self.tick, 1.0..=1e3)?;
        OutOfRange::check("slew", self.slew, Self::SLEW_RANGE)?;
        OutOfRange::check("extrapolate", self.extrapolate.into(), 0.0..=64.0)?;
        OutOfRange::check_ms("stand_still_after", self.stand_still_after, 0.0..=10e3)?;
        OutOfRange::check_ms("headroom", self.headroom, 0.0..=10e3)?;
        OutOfRange::check_ms("max_lead", self.max_lead, self.quantum.ms()..=60e3)
    }

    #[track_caller]
    pub(crate) fn assert_valid(&self) {
        if let Err(error) = self.validate() {
            panic!("invalid Timing: {error}");
        }
    }

    /// How many ticks cover `span`; at least one.
    pub(crate) fn ticks_in(&self, span: Micros) -> usize {
        (span.get().max(1) as usize).div_ceil(self.tick.get() as usize)
    }

    /// `gap`, limited to what a clock may gain or lose in `elapsed`.
    #[inline]
    pub(crate) fn slewed(&self, gap: Micros, elapsed: Micros) -> Micros {
        let max = elapsed.max(Micros::ZERO).scaled(self.slew);
        gap.clamp(-max, max)
    }
}
