//! The slow part of a delay: its level, second by second.

use slackline_throttle::Micros;

use super::quantile;

const BLOCK: Micros = Micros::millis(1000);
/// A block's median needs this many samples to stand clear of the noise.
const MIN_BLOCK: usize = 8;
/// A level must hold for most of this many blocks; anything shorter is a spike.
const HOLD: usize = 5;
/// How many times the usual change between blocks a jump is. The largest of thousands of changes
/// in noise or in a random walk is about six times the median.
const JUMP: f32 = 10.0;

pub(super) struct Levels {
    block: usize,
    medians: Vec<f32>,
    /// The running median of `medians`, which keeps steps and drops spikes.
    levels: Vec<f32>,
}

impl Levels {
    pub(super) fn of(delays: &[f32], step: Micros) -> Self {
        let block = ((BLOCK.get() / step.get()) as usize)
            .min(delays.len() / 16)
            .max(MIN_BLOCK);
        let medians: Vec<f32> = delays
            .chunks(block)
            .map(|block| quantile(block, 0.5))
            .collect();
        let level = |at: usize| {
            let around = at.saturating_sub(HOLD / 2)..(at + HOLD / 2 + 1).min(medians.len());
            quantile(&medians[around], 0.5)
        };
        let levels = (0..medians.len()).map(level).collect();
        Self {
            block,
            medians,
            levels,
        }
    }

    pub(super) fn removed_from(&self, delays: &[f32]) -> Vec<f32> {
        let blocks = delays.chunks(self.block).zip(&self.levels);
        blocks
            .flat_map(|(block, level)| block.iter().map(move |delay| delay - level))
            .collect()
    }

    /// Whether the level moves in jumps, as opposed to gradually.
    pub(super) fn jump(&self) -> bool {
        let changes = |values: &[f32], apart: usize| -> Vec<f32> {
            values
                .windows(apart + 1)
                .map(|pair| (pair[apart] - pair[0]).abs())
                .collect()
        };
        let usual = quantile(&changes(&self.medians, 1), 0.5);
        // Two blocks apart, since the block that holds a step may lie between its levels.
        let largest = quantile(&changes(&self.levels, 2), 1.0);
        let range = quantile(&self.levels, 1.0) - quantile(&self.levels, 0.0);
        largest > JUMP * usual && largest > range / 5.0
    }
}
