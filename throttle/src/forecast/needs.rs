//! A client's needs over the last 8 s: their max over a window, and their period.

use super::math::larger;
use crate::period::{Estimator, Transform};

/// Each sample is the max need of one of the experts' rounds.
const SAMPLES: usize = 256;
/// Beyond the newest samples, a window's max comes from blocks of this many.
const BLOCK: usize = 16;
const BLOCKS: usize = 16;
/// The longest window, in samples: 7.7 s.
pub(super) const MAX_WINDOW: usize = BLOCK * (BLOCKS - 1);

/// Needs are milliseconds.
pub(super) struct Needs {
    count: usize,
    /// A ring.
    samples: [f32; SAMPLES],
    /// At `n`, the max of the newest `n + 1` samples, and the same of the blocks.
    recent_max: [f32; BLOCK],
    block_max: [f32; BLOCKS],
    transform: Transform,
}

/// Updates running maxima with `need`, which starts a new part or belongs to the newest.
fn push<const N: usize>(maxima: &mut [f32; N], need: f32, starts_part: bool) {
    if starts_part {
        maxima.copy_within(..N - 1, 1);
        maxima[0] = need;
    }
    maxima.iter_mut().for_each(|max| *max = larger(*max, need));
}

impl Needs {
    pub fn new() -> Self {
        Self::with(Transform::new(SAMPLES))
    }

    /// As [`new`](Self::new), but with no lock and no allocation.
    pub fn emptied(&self) -> Self {
        Self::with(self.transform.clone())
    }

    fn with(transform: Transform) -> Self {
        Self {
            count: 0,
            samples: [0.0; SAMPLES],
            recent_max: [f32::MIN; BLOCK],
            block_max: [f32::MIN; BLOCKS],
            transform,
        }
    }

    pub fn push(&mut self, need: f32) {
        push(&mut self.recent_max, need, true);
        push(&mut self.block_max, need, self.count.is_multiple_of(BLOCK));
        self.samples[self.count % SAMPLES] = need;
        self.count += 1;
    }

    /// The max of at least the last `count` samples, up to [`MAX_WINDOW`].
    pub fn max(&self, count: usize) -> f32 {
        let recent = self.recent_max.get(count - 1);
        *recent.unwrap_or_else(|| &self.block_max[count.div_ceil(BLOCK)])
    }

    /// A window of one period, in samples, if `estimator` finds one that fits twice.
    pub fn period(&self, estimator: Estimator) -> Option<usize> {
        let (newer, older) = self.samples.split_at(self.count % SAMPLES);
        let older = if self.count < SAMPLES { &[] } else { older };
        let lags = 2.0..=SAMPLES as f32;
        let lag = estimator.estimate(&self.transform, [older, newer], &lags)?;
        Some(lag.samples.ceil() as usize + 1)
    }
}
