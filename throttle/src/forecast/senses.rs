//! What the network is shown. A model file is tied to this: a change needs a new format version.

use std::ops::RangeInclusive;

use super::history::History;
use super::intake::Intake;
use super::math::{larger, log2, smaller, squash};
use super::spikes::Spikes;
use crate::Micros;

/// How often the history advances, whatever the server's tick.
pub const STEP: Micros = Micros::millis(16);
/// The number of the network's inputs.
pub const INPUTS: usize = 64;
/// The number of levels that it chooses among.
pub const LEVELS: usize = 16;
/// The prices that it is trained on. It takes another for the nearest of these.
pub const PRICES: RangeInclusive<f64> = 40.0..=6000.0;
/// Delays further above the base than this, in milliseconds, are all an outage.
const WORST: f64 = 600.0;
/// No level lies further above the centre: the clock could not get there before it moved.
const REACH: f32 = 200.0;

/// One client's history. All times are milliseconds.
pub struct Senses {
    intake: Intake,
    history: History,
    spikes: [Spikes; 2],
    price: f32,
    silence: f64,
    base: f64,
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
    pub ramp: f64,
    pub(super) steps: u64,
    /// The least and the largest delay of the last half second, and the largest of the last 4 s.
    pub(super) least: f64,
    pub(super) recent_most: f64,
    pub(super) most: f64,
}

fn most(values: &[f64]) -> f64 {
    values.iter().copied().fold(values[0], larger)
}

fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(values[0], smaller)
}

impl Senses {
    /// For a client that has sent nothing yet.
    pub fn new(price: f64) -> Self {
        let price = price.clamp(*PRICES.start(), *PRICES.end());
        Self {
            intake: Intake::new(),
            history: History::new(0.0),
            spikes: [Spikes::new(20.0), Spikes::new(60.0)],
            price: log2((price / 500.0) as f32) / 2.0,
            silence: 0.0,
            base: 0.0,
        }
    }

    /// Takes a packet that came at `at`.
    pub fn packet(&mut self, at: f64, delay: f64) {
        self.intake.packet(at, delay);
    }

    pub(super) fn skip_to(&mut self, now: f64) {
        self.intake.skip_to(now);
    }

    /// Advances by `count` steps, to `now`. `base` is the least recent delay.
    pub fn step(&mut self, now: f64, base: f64, count: u32) {
        if self.history.steps == 0 && self.intake.is_empty() {
            // A policy that takes over from another has seen no packet yet.
            self.intake.packet(now, base);
        }
        let delay = smaller(self.intake.take(now), base + WORST);
        if self.history.steps == 0 {
            self.history = History::new(delay);
        }
        for _ in 0..count {
            let rise = self.history.push(delay);
            self.spikes.iter_mut().for_each(|spikes| spikes.push(rise));
        }
        (self.silence, self.base) = (self.intake.silence(now), base);
    }

    /// `beat` is the throttle's estimate of the ramp, which is noisy but tells the pacings apart.
    pub fn view(&self, beat: f64) -> View {
        let (history, intake) = (&self.history, &self.intake);
        let (recent, blocks) = (&history.recent, &history.blocks);
        let centre = history.centre();
        let on_frames = beat > intake.gap / 2.0;
        let ramp = if on_frames { intake.gap } else { beat };
        let last = smaller(intake.delay, self.base + WORST);

        let highs = [&recent[..4], &recent[4..12], &recent[12..22], &recent[22..]].map(most);
        let most_12 = larger(highs[0], highs[1]);
        let most_32 = larger(most_12, larger(highs[2], highs[3]));
        let most_256 = most(&blocks.most[..8]);
        let least_12 = least(&recent[..12]);
        let least_32 = smaller(least_12, least(&recent[12..]));
        let (means, quantiles) = (history.means, history.quantiles);
        #[rustfmt::skip]
        let heights = [
            // The levels.
            recent[0], last, means[0], means[1], means[2],
            highs[0], most_12, most_32, most(&blocks.most[..4]), least_12, least_32,
            centre, quantiles[1], quantiles[2], quantiles[3], quantiles[4],
            // Further inputs.
            recent[1], recent[2], recent[3], recent[4], recent[5], recent[7],
            highs[1], highs[2], highs[3], most_256, most(&blocks.most),
            least(&recent[..4]), least(&blocks.least[..4]), self.base,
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
            squash(self.silence.min(WORST) as f32),
            log2(history.steps.min(4096) as f32) / 4.0 - 2.5,
            squash(ramp.min(100.0) as f32) - 1.5,
            squash(intake.gap.min(100.0) as f32) - 1.5,
            4.0 * (intake.loss as f32).sqrt(),
            self.price,
        ]);
        debug_assert_eq!(filled, INPUTS);
        View {
            inputs,
            levels: std::array::from_fn(|level| smaller(heights[level], REACH)),
            centre,
            ramp,
            steps: history.steps,
            least: smaller(least_32, last),
            recent_most: most_32,
            most: most_256,
        }
    }
}
