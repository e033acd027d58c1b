//! Policies that put the extreme of a window of the signal at a goal.
//!
//! The signal is `offset − need`, so its min over a window is where the need has its max:
//!
//! | goal | wants | so the target is |
//! | --- | --- | --- |
//! | `no-deficit` | min signal = 0 | max need |
//! | `no-surplus` | max signal = 0 | min need |
//! | `no-prediction` | as `no-surplus`, but min signal ≥ −extrapolated | max(min need, max need − extrapolated) |
//!
//! `extrapolated` is how much missing input the server covers before it starts to predict.

use super::interface::{Choice, Kind, Observation, Policy};
use super::keys::{Key, MARGIN, Params, Range, WINDOW};
use super::{extremes::SlidingMax, tracker::PeriodTracker};
use crate::{Micros, Reason, Timing, period::Estimator};

const GOALS: Range = Range::OneOf(&["no-deficit", "no-surplus", "no-prediction"]);
const GOAL: Key =
    Key::new("goal", GOALS, "no-deficit").about("no-deficit, no-surplus or no-prediction");
const SLEW: Key = Key::new("slew", Range::Number(0.001, 0.5), "0.05")
    .about("the share by which the clock may run fast or slow");
const ESTIMATED: &[Key] = &[
    Key::new("history", Range::Ms(128, 32_768), "8192")
        .about("how much of the signal is searched for a period"),
    Key::new("min", Range::Ms(1, 16_384), "80").about("the shortest period"),
    Key::new("max", Range::Ms(1, 16_384), "2400")
        .about("the longest period; at most half of the history counts"),
    Key::new("fallback", Range::Ms(1, 60_000), "400").about("the window when no period is found"),
    GOAL,
    MARGIN,
];

pub(super) const FIXED: Kind = Kind {
    name: "fixed",
    about: "a window of fixed length; 16 is the instantaneous throttle",
    keys: &[WINDOW, GOAL, MARGIN],
    build: |params, timing| build(params, timing, None),
};

pub(super) const CROSSINGS: Kind = Kind {
    name: "crossings",
    about: "a window of twice the mean gap between the signal's zero crossings",
    keys: ESTIMATED,
    build: |params, timing| build(params, timing, Some(Estimator::Crossings)),
};

pub(super) const ACF: Kind = Kind {
    name: "acf",
    about: "a window of the lag of the autocorrelation's first real peak",
    keys: ESTIMATED,
    build: |params, timing| build(params, timing, Some(Estimator::Acf)),
};

pub(super) const PSD: Kind = Kind {
    name: "psd",
    about: "a window of the period at the peak of the power spectral density",
    keys: ESTIMATED,
    build: |params, timing| build(params, timing, Some(Estimator::Psd)),
};

pub(super) const CS2: Kind = Kind {
    name: "cs2",
    about: "CS2-style: keeps the min slack of a long window at the margin, and slews slowly",
    keys: &[WINDOW.with_default("4000"), SLEW, MARGIN.with_default("5")],
    build: |params, timing| build(params, timing, None),
};

fn build(params: &Params, timing: &Timing, estimator: Option<Estimator>) -> Box<dyn Policy> {
    let tracker = estimator.map(|it| Box::new(PeriodTracker::new(it, params, timing)));
    let ticks = timing.ticks_in(params.duration(estimator.map_or("window", |_| "fallback")));
    let longest = tracker.as_ref().map_or(ticks, |it| it.longest().max(ticks));
    let goal = params.text("goal").unwrap_or(GOAL.default);
    Box::new(Window {
        max_need: (goal != "no-surplus").then(|| SlidingMax::new(longest)),
        min_need: (goal != "no-deficit").then(|| SlidingMax::new(longest)),
        extrapolated: match goal {
            "no-prediction" => timing.quantum * timing.extrapolate.into(),
            _ => Micros::ZERO,
        },
        margin: params.duration("margin"),
        tick: timing.tick,
        ticks,
        tracker,
        max_step: params.optional("slew").map(|slew| timing.tick.scaled(slew)),
        last_target: None,
    })
}

struct Window {
    /// Each extreme is kept only if the goal uses it. The min is kept as the max of `−need`.
    max_need: Option<SlidingMax>,
    min_need: Option<SlidingMax>,
    extrapolated: Micros,
    margin: Micros,
    tick: Micros,
    /// The fixed length, or the fallback of a tracker, in ticks.
    ticks: usize,
    tracker: Option<Box<PeriodTracker>>,
    /// How far the target may move in a tick, which holds the client to a lower slew.
    max_step: Option<Micros>,
    last_target: Option<Micros>,
}

impl Policy for Window {
    fn tick(&mut self, seen: &Observation) -> Choice {
        let (ticks, reason) = match &mut self.tracker {
            None => (self.ticks, Reason::FixedWindow),
            Some(tracker) => tracker.push(seen).unwrap_or((self.ticks, Reason::NoPeriod)),
        };
        let max = self.max_need.as_mut().map(|it| it.push(seen.need, ticks));
        // The goals that buffer nothing want the need of a command that did not wait for its frame.
        let unwaited = seen.need - seen.frame_time * seen.is_in_step.into();
        let min = self.min_need.as_mut().map(|it| -it.push(-unwaited, ticks));
        let need = min.max(max.map(|max| max - self.extrapolated));
        let need = need.expect("every goal keeps one extreme or both");
        let mut target = need + self.margin;
        if let Some(step) = self.max_step {
            let last = self.last_target.unwrap_or(seen.offset);
            target = target.clamp(last - step, last + step);
            self.last_target = Some(target);
        }
        Choice {
            window: Some(self.tick * ticks as i64),
            ..Choice::new(need, target - need, reason)
        }
    }

    fn reset(&mut self) {
        self.max_need.iter_mut().for_each(SlidingMax::clear);
        self.min_need.iter_mut().for_each(SlidingMax::clear);
        self.tracker.iter_mut().for_each(|tracker| tracker.clear());
        self.last_target = None;
    }
}
