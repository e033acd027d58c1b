//! A cost as a step function of time.

use std::{collections::VecDeque, ops::RangeInclusive};

/// Each step's cost holds from its time until the next step's. The cost is infinite before the
/// first step, and the last step makes it infinite again.
#[derive(Clone, Default)]
pub(super) struct Curve(Vec<(i64, f64)>);

impl FromIterator<(i64, f64)> for Curve {
    fn from_iter<I: IntoIterator<Item = (i64, f64)>>(steps: I) -> Self {
        let mut curve = Self::default();
        for (time, cost) in steps {
            curve.push(time, cost);
        }
        curve
    }
}

impl Curve {
    pub fn steps(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn push(&mut self, time: i64, cost: f64) {
        self.0.pop_if(|last| last.0 == time);
        if cost != self.0.last().map_or(f64::INFINITY, |last| last.1) {
            self.0.push((time, cost));
        }
    }

    /// When the step with this index begins, plus `delay`; never, past the last one.
    #[inline]
    fn start(&self, index: usize, delay: i64) -> i64 {
        self.0.get(index).map_or(i64::MAX, |step| step.0 + delay)
    }

    /// At each time, the min of this curve over the times that lie one of `gaps` earlier.
    pub fn sliding_min(&self, gaps: &RangeInclusive<i64>) -> Self {
        let mut result = Self(Vec::with_capacity(self.steps()));
        // The steps within reach that may yet be the cheapest, cheapest first.
        let mut window: VecDeque<usize> = VecDeque::new();
        let (mut next, mut leaves) = (0, i64::MAX);
        loop {
            let enters = self.start(next, *gaps.start());
            let time = enters.min(leaves);
            if time == i64::MAX {
                return result;
            } else if time == enters {
                let is_dearer = |old: &mut usize| self.0[*old].1 >= self.0[next].1;
                while window.pop_back_if(is_dearer).is_some() {}
                window.push_back(next);
                next += 1;
            } else {
                window.pop_front();
            }
            result.push(time, self.0[window[0]].1);
            leaves = self.start(window[0] + 1, *gaps.end());
        }
    }

    /// At each time, `join` of the two costs.
    pub fn zip(&self, other: &Self, join: impl Fn(f64, f64) -> f64) -> Self {
        let mut result = Self(Vec::with_capacity(self.steps() + other.steps()));
        let (mut ours, mut theirs) = ((0, f64::INFINITY), (0, f64::INFINITY));
        loop {
            let (our_time, their_time) = (self.start(ours.0, 0), other.start(theirs.0, 0));
            let time = our_time.min(their_time);
            if time == i64::MAX {
                return result;
            }
            if time == our_time {
                ours = (ours.0 + 1, self.0[ours.0].1);
            }
            if time == their_time {
                theirs = (theirs.0 + 1, other.0[theirs.0].1);
            }
            result.push(time, join(ours.1, theirs.1));
        }
    }

    /// For each step that reaches into `times`: its cost, and its time there that is nearest to
    /// `wanted`.
    pub fn within(
        &self,
        times: RangeInclusive<i64>,
        wanted: i64,
    ) -> impl Iterator<Item = (f64, i64)> {
        let (first, last) = times.into_inner();
        let skipped = self.0.partition_point(|step| step.0 <= first);
        let pairs = self.0[skipped.saturating_sub(1)..].windows(2);
        let pairs = pairs.take_while(move |pair| pair[0].0 <= last);
        pairs.map(move |pair| {
            let (from, until) = (pair[0].0.max(first), (pair[1].0 - 1).min(last));
            (pair[0].1, wanted.clamp(from, until))
        })
    }
}
