//! Statistics of a link's delay, from the last step to the last half minute.

use super::math::{larger, smaller, squash};

/// The last steps are kept one by one.
pub(super) const RECENT: usize = 32;
/// Further back, only the extremes of each block of this many steps are kept.
const BLOCK: u64 = 32;
const MEAN_GAINS: [f64; 3] = [1.0 / 3.0, 1.0 / 8.0, 1.0 / 32.0];
/// Each followed quantile's share, and whether it is a slow one. The first is the centre.
const QUANTILES: [(f64, usize); 5] = [(0.5, 0), (0.9, 0), (0.5, 1), (0.9, 1), (0.97, 1)];
const QUANTILE_GAINS: [f64; 2] = [1.0 / 16.0, 1.0 / 256.0];
const LAGS: [usize; 3] = [1, 4, 16];
const ROUGHNESS_GAINS: [f32; 2] = [1.0 / 16.0, 1.0 / 256.0];
/// Rises, in milliseconds, whose rates are kept.
const RISES: [f32; 6] = [4.0, 8.0, 16.0, 32.0, 64.0, 128.0];
const RATE_GAINS: [f32; 2] = [1.0 / 128.0, 1.0 / 2048.0];
/// Added to what decays, which would otherwise become subnormal and slow on a perfect link.
const TINY: f32 = 1e-9;

fn push_front<const N: usize>(values: &mut [f64; N], value: f64) {
    values.copy_within(..N - 1, 1);
    values[0] = value;
}

/// Levels are `f64` because they drift with the client's clock.
pub(super) struct History {
    pub steps: u64,
    /// Newest first.
    pub recent: [f64; RECENT],
    /// The extremes of the block that is filling, then of whole blocks, newest first.
    pub block_max: [f64; 16],
    pub block_min: [f64; 16],
    pub means: [f64; 3],
    pub quantiles: [f64; 5],
    /// Fast and slow means of how much the delay changes over each of `LAGS`.
    pub roughness: [[f32; 3]; 2],
    /// Fast and slow means of how often the delay rises by each of `RISES`.
    pub rates: [[f32; 6]; 2],
    /// The typical distance from the fast and the slow median, which sets the quantiles' strides.
    scales: [f64; 2],
    /// The centre over the last steps, newest first.
    centres: [f64; 8],
}

impl History {
    pub fn new(first: f64) -> Self {
        Self {
            steps: 0,
            recent: [first; RECENT],
            block_max: [first; 16],
            block_min: [first; 16],
            means: [first; 3],
            quantiles: [first; 5],
            roughness: [[0.0; 3]; 2],
            rates: [[0.0; 6]; 2],
            scales: [2.0; 2],
            centres: [first; 8],
        }
    }

    /// The recent median.
    pub fn centre(&self) -> f64 {
        self.quantiles[0]
    }

    /// Takes a step's delay, and returns how far it lies above the centre of a moment ago.
    pub fn push(&mut self, delay: f64) -> f32 {
        if self.steps.is_multiple_of(BLOCK) {
            push_front(&mut self.block_max, delay);
            push_front(&mut self.block_min, delay);
        }
        self.block_max[0] = larger(self.block_max[0], delay);
        self.block_min[0] = smaller(self.block_min[0], delay);
        self.steps += 1;
        // With a gain of 1/n, a new average is the plain mean of its first n samples.
        let min_gain = 1.0 / (self.steps + 1) as f64;
        for (mean, gain) in self.means.iter_mut().zip(MEAN_GAINS) {
            *mean += (delay - *mean) * larger(gain, min_gain);
        }
        self.follow_quantiles(delay, min_gain);

        let min_gain = min_gain as f32;
        let change = |at: usize| squash((delay - self.recent[LAGS[at] - 1]).abs() as f32);
        let changes = [change(0), change(1), change(2)];
        for (averages, gain) in self.roughness.iter_mut().zip(ROUGHNESS_GAINS) {
            blend(averages, changes, larger(gain, min_gain));
        }
        let rise = (delay - self.centres[7]) as f32;
        let risen = RISES.map(|threshold| f32::from(rise > threshold));
        for (averages, gain) in self.rates.iter_mut().zip(RATE_GAINS) {
            blend(averages, risen, larger(gain, min_gain));
        }
        push_front(&mut self.recent, delay);
        push_front(&mut self.centres, self.quantiles[0]);
        rise
    }

    /// A quantile for the share `q` steps up by `q × stride` when a delay lies above it, and down by
    /// `(1 − q) × stride` otherwise. The steps balance when the share `q` of delays lies below.
    fn follow_quantiles(&mut self, delay: f64, min_gain: f64) {
        let medians = [self.quantiles[0], self.quantiles[2]];
        let mut strides = [0.0; 2];
        for speed in 0..2 {
            let gain = larger(QUANTILE_GAINS[speed], min_gain);
            let scale = &mut self.scales[speed];
            let distance = smaller((delay - medians[speed]).abs(), 4.0 * *scale + 2.0);
            *scale += (distance + 0.05 - *scale) * gain;
            strides[speed] = 4.0 * gain * *scale;
        }
        for (quantile, (share, speed)) in self.quantiles.iter_mut().zip(QUANTILES) {
            let (down, up) = (strides[speed] * (share - 1.0), strides[speed] * share);
            *quantile += smaller(larger(delay - *quantile, down), up);
        }
    }
}

fn blend<const N: usize>(averages: &mut [f32; N], values: [f32; N], gain: f32) {
    for (average, value) in averages.iter_mut().zip(values) {
        *average += (value + TINY - *average) * gain;
    }
}
