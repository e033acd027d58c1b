//! Policies that follow a moving average: `target = mean + deviations × deviation + slack + margin`.

use super::interface::{Choice, Kind, Observation, Policy};
use super::keys::{Key, MARGIN, Params, Range};
use crate::{Micros, Reason, Timing};

const GAIN: Key =
    Key::new("gain", Range::Number(0.0001, 1.0), "1/8").about("the weight of the newest sample");
const DEVIATIONS: Key = Key::new("deviations", Range::Number(0.0, 20.0), "4")
    .about("how many mean absolute deviations are added");
const SLACK: Key = Key::new("ticks", Range::Number(0.0, 30.0), "2").about("ticks of slack");

pub(super) const EWMA: Kind = Kind {
    name: "ewma",
    about: "the smoothed need plus smoothed deviations (Ramjee and others, 1994)",
    keys: &[GAIN, DEVIATIONS, MARGIN],
    build: |params, timing| build(params, timing, Sample::Need),
};

pub(super) const UNITY: Kind = Kind {
    name: "unity",
    about: "Unity-style: steers the smoothed age of commands to some ticks of slack",
    keys: &[GAIN, SLACK, MARGIN],
    build: |params, timing| build(params, timing, Sample::Need),
};

pub(super) const LIGHTYEAR: Kind = Kind {
    name: "lightyear",
    about: "lightyear-style: runs ahead by the smoothed delay, a multiple of the jitter and some ticks",
    keys: &[GAIN.with_default("1/16"), DEVIATIONS, SLACK, MARGIN],
    build: |params, timing| build(params, timing, Sample::Delay),
};

fn build(params: &Params, timing: &Timing, sample: Sample) -> Box<dyn Policy> {
    let slack = timing.tick.scaled(params.optional("ticks").unwrap_or(0.0));
    Box::new(Smoothed {
        sample,
        gain: params.number("gain"),
        deviations: params.optional("deviations").unwrap_or(0.0),
        margin: params.duration("margin") + slack,
        average: None,
    })
}

#[derive(PartialEq)]
enum Sample {
    /// Each tick's need.
    Need,
    /// Each packet's delay.
    Delay,
}

struct Smoothed {
    sample: Sample,
    gain: f64,
    deviations: f64,
    margin: Micros,
    /// An exponentially weighted mean, and the same of the absolute deviation from it.
    average: Option<(f64, f64)>,
}

impl Smoothed {
    fn push(&mut self, sample: Micros) {
        let sample = sample.get() as f64;
        let (mean, deviation) = self.average.get_or_insert((sample, 0.0));
        *mean += self.gain * (sample - *mean);
        // The nanosecond keeps a silent link's deviation from decaying into slow subnormals.
        *deviation += self.gain * ((sample - *mean).abs() + 1e-3 - *deviation);
    }
}

impl Policy for Smoothed {
    fn packet(&mut self, _: Micros, delay: Micros) {
        if self.sample == Sample::Delay {
            self.push(delay);
        }
    }

    fn tick(&mut self, seen: &Observation) -> Choice {
        if self.sample == Sample::Need {
            self.push(seen.need);
        }
        let (mean, deviation) = self.average.unwrap_or((seen.need.get() as f64, 0.0));
        let margin = Micros::new((self.deviations * deviation) as i64) + self.margin;
        Choice::new(Micros::new(mean as i64), margin, Reason::Smoothed)
    }

    fn reset(&mut self) {
        self.average = None;
    }
}
