//! The slow part of a delay: its level, second by second.

use slackline_throttle::Micros;

const BLOCK: Micros = Micros::millis(1000);
/// A block's median needs this many samples to stand clear of the noise.
const MIN_BLOCK: usize = 8;
/// A level must hold for most of this many blocks; anything shorter is a spike.
const HOLD: usize = 5;
/// How many times the usual change between blocks a jump is. The largest of thousands of changes
/// in noise or in a random walk is about six times the median.
const JUMP: f32 = 10.0;

/// The delays less their level, and whether that level moves in jumps, as opposed to gradually.
pub(super) fn remove_level(delays: &[f32], step: Micros) -> (Vec<f32>, bool) {
    let in_block = (BLOCK.get() / step.get()) as usize;
    let blocks = delays.chunks(in_block.min(delays.len() / 16).max(MIN_BLOCK));
    let medians = Vec::from_iter(blocks.clone().map(|block| quantile(block, 0.5)));
    // The running median of the medians keeps steps and drops spikes.
    let levels = Vec::from_iter((0..medians.len()).map(|at| {
        let around = at.saturating_sub(HOLD / 2)..(at + HOLD / 2 + 1).min(medians.len());
        quantile(&medians[around], 0.5)
    }));
    let blocks = blocks.zip(&levels);
    let rest = blocks.flat_map(|(block, level)| block.iter().map(move |delay| delay - level));

    let changes = |values: &[f32], apart: usize| {
        let spans = values.windows(apart + 1);
        Vec::from_iter(spans.map(|span| (span[apart] - span[0]).abs()))
    };
    let usual = quantile(&changes(&medians, 1), 0.5);
    // Two blocks apart, since the block that holds a step may lie between its levels.
    let largest = quantile(&changes(&levels, 2), 1.0);
    let range = quantile(&levels, 1.0) - quantile(&levels, 0.0);
    (
        rest.collect(),
        largest > JUMP * usual && largest > range / 5.0,
    )
}

/// Zero for no values.
pub(super) fn quantile(values: &[f32], share: f64) -> f32 {
    let Some(last) = values.len().checked_sub(1) else {
        return 0.0;
    };
    let (mut values, rank) = (values.to_vec(), (share * last as f64).round() as usize);
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}
