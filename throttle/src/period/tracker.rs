//! One client's recent needs, searched for a period from time to time.

use std::{collections::VecDeque, ops::RangeInclusive};

use super::transform::{MAX_ON_STACK, Transform};
use super::{Estimator, in_samples, sum_pairs};
use crate::policy::Seen;
use crate::{Micros, Reason, Timing};

/// The longest time between estimates.
const INTERVAL: Micros = Micros::millis(1000);

pub(crate) struct Tracker {
    /// In milliseconds.
    needs: VecDeque<f32>,
    history: usize,
    interval: u64,
    found: Option<(usize, Reason)>,
    estimator: Estimator,
    lags: RangeInclusive<f32>,
    transform: Transform,
}

impl Tracker {
    pub fn new(
        estimator: Estimator,
        timing: &Timing,
        history: Micros,
        periods: RangeInclusive<Micros>,
    ) -> Self {
        let history = timing.ticks_in(history).min(MAX_ON_STACK);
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
    pub fn push(&mut self, seen: &Seen) -> Option<(usize, Reason)> {
        if self.needs.len() == self.history {
            self.needs.pop_front();
        }
        self.needs.push_back(seen.need.get() as f32 * 1e-3);
        // Ticks count from each client's first packet, which staggers the clients' estimates.
        if seen.ticks.is_multiple_of(self.interval) {
            self.found = self.estimate(seen.beat);
        }
        self.found
    }

    pub fn clear(&mut self) {
        self.needs.clear();
        self.found = None;
    }

    fn estimate(&self, beat: Micros) -> Option<(usize, Reason)> {
        let parts = self.needs.as_slices().into();
        let lag = self
            .estimator
            .estimate(&self.transform, parts, &self.lags)?;
        // The beat is a sawtooth, whose variance is a twelfth of its height squared. Where it makes
        // up most of the signal, it is the period that was found.
        let sawtooth = (beat.ms() * beat.ms() / 12.0) as f32;
        let reason = if sawtooth > 0.5 * variance(parts) {
            Reason::FrameBeat
        } else {
            Reason::Period
        };
        Some(((lag.samples.ceil() as usize).min(self.longest()), reason))
    }
}

fn variance(parts: [&[f32]; 2]) -> f32 {
    let count = (parts[0].len() + parts[1].len()) as f32;
    let mean = parts
        .iter()
        .map(|part| sum_pairs(part, part, |a, _| a))
        .sum::<f32>()
        / count;
    parts
        .iter()
        .map(|part| sum_pairs(part, part, |a, _| (a - mean) * (a - mean)))
        .sum::<f32>()
        / count
}
