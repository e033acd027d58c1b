//! Policies that put the extreme of a window of the signal at a goal.

use super::extremes::SlidingMax;
use super::{Choice, Key, Kind, Policy, Range, Seen};
use crate::period::{Estimator, Tracker};
use crate::{Micros, PolicySpec, Reason, Timing};

const GOAL: Key = Key::new(
    "goal",
    Range::OneOf(&["no-deficit", "no-surplus", "no-prediction"]),
    "no-deficit",
    "no-deficit, no-surplus or no-prediction",
);

const ESTIMATED: &[Key] = &[
    Key::new(
        "history",
        Range::Duration(128, 32_768),
        "8192",
        "how much of the signal is searched for a period",
    ),
    Key::new(
        "min",
        Range::Duration(1, 16_384),
        "80",
        "the shortest period",
    ),
    Key::new(
        "max",
        Range::Duration(1, 16_384),
        "2400",
        "the longest period; at most half of the history counts",
    ),
    Key::new(
        "fallback",
        Range::Duration(1, 60_000),
        "400",
        "the window when no period is found",
    ),
    GOAL,
    Key::margin("0"),
];

pub(super) const FIXED: Kind = Kind {
    name: "fixed",
    about: "a window of fixed length; 16 is the instantaneous throttle",
    keys: &[Key::window("400"), GOAL, Key::margin("0")],
    build: |spec, timing| Box::new(Window::new(spec, timing, spec.duration("window"), None)),
};

pub(super) const CROSSINGS: Kind = Kind {
    name: "crossings",
    about: "a window of twice the mean gap between the signal's zero crossings",
    keys: ESTIMATED,
    build: |spec, timing| estimated(Estimator::Crossings, spec, timing),
};

pub(super) const ACF: Kind = Kind {
    name: "acf",
    about: "a window of the lag of the autocorrelation's first real peak",
    keys: ESTIMATED,
    build: |spec, timing| estimated(Estimator::Acf, spec, timing),
};

pub(super) const PSD: Kind = Kind {
    name: "psd",
    about: "a window of the period at the peak of the power spectral density",
    keys: ESTIMATED,
    build: |spec, timing| estimated(Estimator::Psd, spec, timing),
};

pub(super) const CS2: Kind = Kind {
    name: "cs2",
    about: "CS2-style: keeps the least slack of a long window at the margin, and slews slowly",
    keys: &[
        Key::window("4000"),
        Key::new(
            "slew",
            Range::Number(0.001, 0.5),
            "0.05",
            "the share by which the clock may run fast or slow",
        ),
        Key::margin("5"),
    ],
    build: |spec, timing| {
        let window = Window::new(spec, timing, spec.duration("window"), None);
        Box::new(Slowed {
            window,
            step: timing.tick.scaled(spec.number("slew")),
            target: None,
        })
    },
};

fn estimated(estimator: Estimator, spec: &PolicySpec, timing: &Timing) -> Box<dyn Policy> {
    let periods = spec.duration("min")..=spec.duration("max");
    let tracker = Tracker::new(estimator, timing, spec.duration("history"), periods);
    Box::new(Window::new(
        spec,
        timing,
        spec.duration("fallback"),
        Some(Box::new(tracker)),
    ))
}

/// The signal is the offset minus the need, so the signal's minimum is the need's maximum.
#[expect(
    clippy::enum_variant_names,
    reason = "these are the names that users type"
)]
enum Goal {
    NoDeficit {
        largest: SlidingMax,
    },
    NoSurplus {
        least: SlidingMax,
    },
    NoPrediction {
        largest: SlidingMax,
        least: SlidingMax,
        extrapolated: Micros,
    },
}

impl Goal {
    fn new(name: Option<&str>, timing: &Timing, longest: usize) -> Self {
        let extreme = || SlidingMax::new(longest);
        match name {
            Some("no-surplus") => Self::NoSurplus { least: extreme() },
            Some("no-prediction") => {
                let extrapolated = timing.quantum * timing.extrapolate.into();
                Self::NoPrediction {
                    largest: extreme(),
                    least: extreme(),
                    extrapolated,
                }
            }
            _ => Self::NoDeficit { largest: extreme() },
        }
    }

    fn push(&mut self, need: Micros, ticks: usize) -> Micros {
        match self {
            Self::NoDeficit { largest } => largest.push(need, ticks),
            Self::NoSurplus { least } => -least.push(-need, ticks),
            Self::NoPrediction {
                largest,
                least,
                extrapolated,
            } => (-least.push(-need, ticks)).max(largest.push(need, ticks) - *extrapolated),
        }
    }

    fn clear(&mut self) {
        match self {
            Self::NoDeficit { largest: only } | Self::NoSurplus { least: only } => only.clear(),
            Self::NoPrediction { largest, least, .. } => {
                largest.clear();
                least.clear();
            }
        }
    }
}

struct Window {
    goal: Goal,
    margin: Micros,
    tick: Micros,
    /// The fixed length, or the fallback of a tracker, in ticks.
    ticks: usize,
    tracker: Option<Box<Tracker>>,
}

impl Window {
    fn new(
        spec: &PolicySpec,
        timing: &Timing,
        length: Micros,
        tracker: Option<Box<Tracker>>,
    ) -> Self {
        let ticks = timing.ticks_in(length);
        let longest = tracker
            .as_ref()
            .map_or(ticks, |tracker| tracker.longest().max(ticks));
        let goal = Goal::new(spec.get("goal"), timing, longest);
        Self {
            goal,
            margin: spec.duration("margin"),
            tick: timing.tick,
            ticks,
            tracker,
        }
    }
}

impl Policy for Window {
    fn tick(&mut self, seen: &Seen) -> Choice {
        let (ticks, reason) = match &mut self.tracker {
            None => (self.ticks, Reason::FixedWindow),
            Some(tracker) => tracker.push(seen).unwrap_or((self.ticks, Reason::NoPeriod)),
        };
        let need = self.goal.push(seen.need, ticks);
        Choice {
            window: Some(self.tick * ticks as i64),
            ..Choice::new(need, self.margin, reason)
        }
    }

    fn reset(&mut self) {
        self.goal.clear();
        if let Some(tracker) = &mut self.tracker {
            tracker.clear();
        }
    }
}

/// A window whose target moves by at most `step` a tick, which holds the client to a lower slew.
struct Slowed {
    window: Window,
    step: Micros,
    target: Option<Micros>,
}

impl Policy for Slowed {
    fn tick(&mut self, seen: &Seen) -> Choice {
        let choice = self.window.tick(seen);
        let last = self.target.unwrap_or(seen.offset);
        let target = (choice.need + choice.margin).clamp(last - self.step, last + self.step);
        self.target = Some(target);
        Choice {
            margin: target - choice.need,
            ..choice
        }
    }

    fn reset(&mut self) {
        self.window.reset();
        self.target = None;
    }
}
