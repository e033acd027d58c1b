//! One client's recent needs, searched for a period from time to time.

use std::{collections::VecDeque, ops::RangeInclusive};

use super::{interface::Observation, keys::Params};
use crate::period::{Estimator, MAX_ON_STACK, Transform, in_samples, sum};
use crate::{Micros, Reason, Timing};

/// The longest time between estimates.
const INTERVAL: Micros = Micros::millis(1000);

pub(super) struct PeriodTracker {
    /// In milliseconds.
    needs: VecDeque<f32>,
    /// These two are in ticks.
    history: usize,
    interval: u64,
    found: Option<(usize, Reason)>,
    estimator: Estimator,
    lags: RangeInclusive<f32>,
    transform: Transform,
}

impl PeriodTracker {
    pub fn new(estimator: Estimator, params: &Params, timing: &Timing) -> Self {
        let history = timing
            .ticks_in(params.duration("history"))
            .min(MAX_ON_STACK);
        let periods = params.duration("min")..=params.duration("max");
        Self {
            needs: VecDeque::with_capacity(history),
            history,
            interval: (INTERVAL.get() / timing.tick.get()) as u64,
            found: None,
            estimator,
            lags: in_samples(&periods, timing.tick),
            transform: Transform::new(history),
        }
    }

    /// The longest window that it can return, in ticks.
    pub fn longest(&self) -> usize {
        (self.lags.end().ceil() as usize).min(self.history / 2 + 1)
    }

    /// Takes a tick, and returns the window in ticks if the signal has a period.
    #[inline]
    pub fn push(&mut self, seen: &Observation) -> Option<(usize, Reason)> {
        if self.needs.len() == self.history {
            self.needs.pop_front();
        }
        self.needs.push_back(seen.need.get() as f32 * 1e-3);
        // Ticks count from each client's first packet, which staggers the clients' estimates.
        if seen.ticks.is_multiple_of(self.interval) {
            self.found = self.estimate(seen.frame_time);
        }
        self.found
    }

    pub fn clear(&mut self) {
        self.needs.clear();
        self.found = None;
    }

    fn estimate(&self, frame_time: Micros) -> Option<(usize, Reason)> {
        let (parts, estimator): ([&[f32]; 2], _) = (self.needs.as_slices().into(), self.estimator);
        let lag = estimator.estimate(&self.transform, parts, &self.lags)?;
        let count = self.needs.len() as f32;
        let mean = parts.map(|part| sum(part, |need| need)).iter().sum::<f32>() / count;
        let squares = parts.map(|part| sum(part, |need| (need - mean) * (need - mean)));
        // The frame beat is a sawtooth, whose variance is a twelfth of its height squared. Where it
        // makes up most of the signal's variance, it is the period that was found.
        let sawtooth = (frame_time.ms() * frame_time.ms() / 12.0) as f32;
        let reason = match sawtooth > 0.5 * ((squares[0] + squares[1]) / count) {
            true => Reason::FrameBeat,
            false => Reason::Period,
        };
        Some(((lag.samples.ceil() as usize).min(self.longest()), reason))
    }
}
