//! Policies that follow a moving average.

use super::{Arrival, Choice, Key, Kind, Policy, Range, Seen};
use crate::{Micros, PolicySpec, Reason};

const fn gain(default: &'static str) -> Key {
    Key::new(
        "gain",
        Range::Number(0.0001, 1.0),
        default,
        "the weight of the newest sample",
    )
}

const fn deviations(default: &'static str) -> Key {
    Key::new(
        "deviations",
        Range::Number(0.0, 20.0),
        default,
        "how many mean absolute deviations are added",
    )
}

const SLACK: Key = Key::new("ticks", Range::Number(0.0, 30.0), "2", "ticks of slack");

pub(super) const EWMA: Kind = Kind {
    name: "ewma",
    about: "the smoothed need plus smoothed deviations (Ramjee and others, 1994)",
    keys: &[gain("1/8"), deviations("4"), Key::margin("0")],
    build: |spec, _| smoothed(spec, Sample::Need, spec.number("deviations"), Micros::ZERO),
};

pub(super) const UNITY: Kind = Kind {
    name: "unity",
    about: "Unity-style: steers the smoothed age of commands to some ticks of slack",
    keys: &[gain("1/8"), SLACK, Key::margin("0")],
    build: |spec, timing| {
        smoothed(
            spec,
            Sample::Need,
            0.0,
            timing.tick.scaled(spec.number("ticks")),
        )
    },
};

pub(super) const LIGHTYEAR: Kind = Kind {
    name: "lightyear",
    about: "lightyear-style: runs ahead by the smoothed delay, a multiple of the jitter and some ticks",
    keys: &[gain("1/16"), deviations("4"), SLACK, Key::margin("0")],
    build: |spec, timing| {
        smoothed(
            spec,
            Sample::Delay,
            spec.number("deviations"),
            timing.tick.scaled(spec.number("ticks")),
        )
    },
};

fn smoothed(spec: &PolicySpec, sample: Sample, deviations: f64, slack: Micros) -> Box<dyn Policy> {
    let smoother = Smoother::new(spec.number("gain"));
    Box::new(Smoothed {
        smoother,
        sample,
        deviations,
        margin: spec.duration("margin") + slack,
    })
}

/// An exponentially weighted mean, and the same of the absolute deviation from it.
#[derive(Clone, Copy)]
pub(crate) struct Smoother {
    gain: f64,
    mean: Option<f64>,
    deviation: f64,
}

impl Smoother {
    pub fn new(gain: f64) -> Self {
        Self {
            gain,
            mean: None,
            deviation: 0.0,
        }
    }

    pub fn push(&mut self, sample: Micros) {
        let sample = sample.get() as f64;
        let mean = self.mean.get_or_insert(sample);
        *mean += self.gain * (sample - *mean);
        // The nanosecond keeps a silent link's deviation from decaying into slow subnormals.
        self.deviation += self.gain * ((sample - *mean).abs() + 1e-3 - self.deviation);
    }

    pub fn mean(&self) -> Option<Micros> {
        self.mean.map(|mean| Micros::new(mean as i64))
    }

    pub fn deviations(&self, count: f64) -> Micros {
        Micros::new((count * self.deviation) as i64)
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.gain);
    }
}

#[derive(PartialEq)]
enum Sample {
    /// Each tick's need.
    Need,
    /// Each packet's delay.
    Delay,
}

struct Smoothed {
    smoother: Smoother,
    sample: Sample,
    deviations: f64,
    margin: Micros,
}

impl Policy for Smoothed {
    fn packet(&mut self, arrival: &Arrival) {
        if self.sample == Sample::Delay {
            self.smoother.push(arrival.delay);
        }
    }

    fn tick(&mut self, seen: &Seen) -> Choice {
        if self.sample == Sample::Need {
            self.smoother.push(seen.need);
        }
        let margin = self.smoother.deviations(self.deviations) + self.margin;
        Choice::new(
            self.smoother.mean().unwrap_or(seen.need),
            margin,
            Reason::Smoothed,
        )
    }

    fn reset(&mut self) {
        self.smoother.clear();
    }
}
