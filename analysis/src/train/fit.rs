//! Gradient descent on the cost itself.

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_replay::Trace;
use slackline_throttle::forecast::training::{
    INPUTS, MARGIN, NEED, OUTPUTS, RISK, Reading, View, WEIGHTS, answer, encode, stretch_slope,
};

use super::{adam::Adam, lesson::Lesson, network, rollout::Outcome, rollout::Rollout};

/// Lessons in progress at any time.
const POOL: usize = 256;
/// A step learns from this many of them, for this many ticks each.
const BATCH: usize = 16;
const TICKS: usize = 192;
const RATE: f32 = 0.01;
/// How much the explanations count beside the cost.
const NEED_WEIGHT: f32 = 0.1;
const RISK_WEIGHT: f32 = 5.0;

/// A model file, from the traces of each kind of link. `progress` is called after each step.
pub(super) fn fit(kinds: &[Vec<&Trace>], seed: u64, steps: u32, progress: impl Fn()) -> Vec<u8> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut weights = network::initial(&mut rng);
    let mut average = weights.clone();
    let mut adam = Adam::new(WEIGHTS);
    let mut pool: Vec<Option<Rollout>> = (0..POOL).map(|_| None).collect();
    for step in 0..steps {
        let mut gradient = vec![0.0; WEIGHTS];
        for _ in 0..BATCH {
            let place = &mut pool[rng.random_range(0..POOL)];
            place.take_if(|rollout| !rollout.has(TICKS));
            let rollout = place.get_or_insert_with(|| Rollout::new(Lesson::draw(kinds, &mut rng)));
            if rollout.has(TICKS) {
                learn(rollout, &weights, &mut gradient);
            }
        }
        let left = 1.0 - step as f32 / steps as f32;
        let warm = ((step + 1) as f32 / 20.0).min(1.0);
        adam.step(&mut weights, &gradient, RATE * left * warm);
        // The mean of the last tenth or so of the steps does better than the last one.
        let gain = (10.0 / (step + 1) as f32).min(1.0);
        for (mean, weight) in average.iter_mut().zip(&weights) {
            *mean += gain * (weight - *mean);
        }
        progress();
    }
    encode(&average)
}

fn learn(rollout: &mut Rollout, weights: &[f32], gradient: &mut [f32]) {
    let views: Vec<View> = (0..TICKS).map(|_| rollout.look()).collect();
    let inputs = Array2::from_shape_fn((TICKS, INPUTS), |(tick, input)| views[tick].inputs[input]);
    let values = network::forward(weights, inputs);
    let row = |tick| std::array::from_fn(|output| values[values.len() - 1][(tick, output)]);
    let outputs: Vec<[f32; OUTPUTS]> = (0..TICKS).map(row).collect();
    let read = |(outputs, view): (_, &View)| answer(outputs, &view.levels);
    let readings: Vec<_> = outputs.iter().zip(&views).map(read).collect();
    let target =
        |(reading, view): (&Reading, &View)| view.centre + view.ramp + f64::from(reading.target);
    let targets: Vec<_> = readings.iter().zip(&views).map(target).collect();
    let outcomes = rollout.judge(&targets);
    let error = |tick: usize| {
        errors(
            &outputs[tick],
            &readings[tick],
            &views[tick],
            outcomes[tick],
        )
    };
    let errors: Vec<_> = (0..TICKS).map(error).collect();
    network::backward(weights, &values, Array2::from(errors), gradient);
}

/// The derivative of the loss by each output.
fn errors(
    outputs: &[f32; OUTPUTS],
    reading: &Reading,
    view: &View,
    outcome: Outcome,
) -> [f32; OUTPUTS] {
    let mut errors = [0.0; OUTPUTS];
    for ((error, share), level) in errors.iter_mut().zip(reading.shares).zip(view.levels) {
        *error = outcome.gradient * share * (level - reading.level);
    }
    errors[MARGIN] = outcome.gradient * stretch_slope(outputs[MARGIN]);
    if let Some(shortfall) = outcome.shortfall {
        let too_high = reading.need - (reading.target + shortfall);
        errors[NEED] = NEED_WEIGHT * too_high.clamp(-1.0, 1.0) * stretch_slope(outputs[NEED]);
        errors[RISK] = RISK_WEIGHT * (reading.risk - outcome.starved);
    }
    errors
}
