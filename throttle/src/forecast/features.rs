//! What the network is shown. A model file is tied to this: a change needs a new format version.

use std::ops::RangeInclusive;

use super::cost_model::CostModel;
use super::history::History;
use super::math::{larger, log2, smaller, squash};
use super::spikes::Spikes;
use super::step_delay::StepDelay;
use crate::Micros;

/// How often the history advances, whatever the server's tick.
pub const STEP: Micros = Micros::millis(16);
/// The number of the network's inputs.
pub const INPUTS: usize = 68;
/// The number of levels that it chooses among.
pub const LEVELS: usize = 16;
/// The price by which the network's input and its bounds are scaled.
pub const DEFAULT_PRICE: f64 = 500.0;
/// The prices that it is trained on. It is shown any other as the nearest of them.
pub const PRICES: RangeInclusive<f64> = 10.0..=10_000.0;
/// Delays further above the min than this, in milliseconds, are all an outage.
const OUTAGE: f64 = 600.0;
/// No level lies further above the centre: the clock could not get there before it moved.
const MAX_LEVEL: f32 = 200.0;

/// One client's history. All times are milliseconds.
pub struct Features {
    packets: StepDelay,
    history: History,
    spikes: [Spikes; 2],
    /// The inputs that describe the prices and the slew.
    cost_model: [f32; 5],
    silence: f64,
    min_delay: f64,
}

/// A link as it looks after a step.
pub struct View {
    /// The network's inputs.
    pub inputs: [f32; INPUTS],
    /// The levels, above the centre.
    pub levels: [f32; LEVELS],
    /// The recent median delay.
    pub centre: f64,
    /// The longest that a command usually waits for a packet to carry it.
    pub frame_wait: f64,
    pub(crate) steps: u64,
    /// The min and the max delay of the last half second, and the max of the last 4 s.
    pub(crate) min: f64,
    pub(crate) recent_max: f64,
    pub(crate) max: f64,
}

/// The little that the experts need to know of a link.
pub(crate) struct DelayTrend {
    /// The delay smoothed over three steps, plus the wait for a frame.
    pub smoothed: f64,
    /// How much that rises in a step.
    pub trend: f64,
    /// The min delay of the last half second.
    pub min: f64,
}

fn max_of(values: &[f64]) -> f64 {
    values.iter().copied().fold(values[0], larger)
}

fn min_of(values: &[f64]) -> f64 {
    values.iter().copied().fold(values[0], smaller)
}

impl Features {
    /// For a client that has sent nothing yet.
    pub fn new(cost_model: &CostModel) -> Self {
        let price = cost_model.price.clamp(*PRICES.start(), *PRICES.end());
        let discount = (1.0 - cost_model.extrapolation / cost_model.price).max(0.0) as f32;
        Self {
            packets: StepDelay::new(),
            history: History::new(0.0),
            spikes: [Spikes::new(20.0), Spikes::new(60.0)],
            // All are zero at the defaults.
            cost_model: [
                log2((price / DEFAULT_PRICE) as f32) / 2.0,
                discount,
                discount * (2.0 - squash(cost_model.extrapolation.min(500.0) as f32) / 2.0),
                discount * log2(cost_model.allowance.clamp(8.0, 200.0) as f32 / 48.0),
                log2(cost_model.slew.max(0.005) as f32 * 10.0) / 2.0,
            ],
            silence: 0.0,
            min_delay: 0.0,
        }
    }

    /// Takes a packet that came at `at`.
    pub fn packet(&mut self, at: f64, delay: f64) {
        self.packets.packet(at, delay);
    }

    pub(crate) fn skip_to(&mut self, now: f64) {
        self.packets.skip_to(now);
    }

    /// Advances by `count` steps, to `now`. `min_delay` is the min of the last few seconds.
    pub fn step(&mut self, now: f64, min_delay: f64, count: u32) {
        if self.history.steps == 0 && self.packets.is_empty() {
            // A policy that takes over from another has seen no packet yet.
            self.packets.packet(now, min_delay);
        }
        let delay = smaller(self.packets.take(now), min_delay + OUTAGE);
        if self.history.steps == 0 {
            self.history = History::new(delay);
        }
        for _ in 0..count {
            let rise = self.history.push(delay);
            self.spikes.iter_mut().for_each(|spikes| spikes.push(rise));
        }
        (self.silence, self.min_delay) = (self.packets.silence(now), min_delay);
    }

    /// The delay of the last step.
    pub(crate) fn delay(&self) -> f64 {
        self.history.recent[0]
    }

    /// The link as it is now, with what changes slowly taken from an earlier view.
    pub(crate) fn delay_trend(&self, frame_wait: f64, min: f64) -> DelayTrend {
        let means = self.history.means;
        DelayTrend {
            smoothed: means[0] + frame_wait,
            // On a steady slope, the two means trail the delay by 2 and by 7 steps.
            trend: (means[0] - means[1]) / 5.0,
            min,
        }
    }

    /// `frame_time` is the throttle's own estimate. It is noisy, but tells the pacings apart: it is
    /// near the gap between packets if commands wait for frames, and near zero if they do not.
    pub fn view(&self, frame_time: f64) -> View {
        let (history, packets) = (&self.history, &self.packets);
        let (recent, block_max) = (&history.recent, &history.block_max);
        let centre = history.centre();
        let on_frames = frame_time > packets.gap / 2.0;
        let frame_wait = if on_frames { packets.gap } else { frame_time };
        let last = smaller(packets.delay, self.min_delay + OUTAGE);

        let highs = [&recent[..4], &recent[4..12], &recent[12..22], &recent[22..]].map(max_of);
        let max_12 = larger(highs[0], highs[1]);
        let max_32 = larger(max_12, larger(highs[2], highs[3]));
        let max_256 = max_of(&block_max[..8]);
        let min_12 = min_of(&recent[..12]);
        let min_32 = smaller(min_12, min_of(&recent[12..]));
        let (means, quantiles) = (history.means, history.quantiles);
        #[rustfmt::skip]
        let heights = [
            // The levels.
            recent[0], last, means[0], means[1], means[2],
            highs[0], max_12, max_32, max_of(&block_max[..4]), min_12, min_32,
            centre, quantiles[1], quantiles[2], quantiles[3], quantiles[4],
            // Further inputs.
            recent[1], recent[2], recent[3], recent[4], recent[5], recent[7],
            highs[1], highs[2], highs[3], max_256, max_of(block_max),
            min_of(&recent[..4]), min_of(&history.block_min[..4]), self.min_delay,
        ];
        let heights = heights.map(|height| (height - centre) as f32);

        let mut inputs = [0.0; INPUTS];
        let mut filled = 0;
        let mut put = |values: &[f32]| {
            inputs[filled..filled + values.len()].copy_from_slice(values);
            filled += values.len();
        };
        put(&heights.map(squash));
        put(history.roughness.as_flattened());
        for (rates, spikes) in history.rates.iter().zip(&self.spikes) {
            put(&rates.map(|rate| 3.0 * rate.sqrt()));
            put(&spikes.features());
        }
        put(&[
            squash(self.silence.min(OUTAGE) as f32),
            log2(history.steps.min(4096) as f32) / 4.0 - 2.5,
            squash(frame_wait.min(100.0) as f32) - 1.5,
            squash(packets.gap.min(100.0) as f32) - 1.5,
            4.0 * (packets.loss as f32).sqrt(),
        ]);
        put(&self.cost_model);
        debug_assert_eq!(filled, INPUTS);
        View {
            inputs,
            levels: std::array::from_fn(|level| smaller(heights[level], MAX_LEVEL)),
            centre,
            frame_wait,
            steps: history.steps,
            min: smaller(min_32, last),
            recent_max: max_32,
            max: max_256,
        }
    }
}
