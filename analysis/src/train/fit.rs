//! Gradient descent on the cost itself.

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_replay::Trace;
use slackline_throttle::forecast::training::{
    Estimate, INPUTS, MARGIN, NEED, OUTPUTS, RISK, View, WEIGHTS, decode_outputs, encode,
    to_ms_slope,
};

use super::{
    adam::Adam,
    episode::{Conditions, Episode},
    network,
    rollout::{Effect, Rollout},
};

/// Episodes in progress at any time.
const POOL: usize = 256;
/// A step learns from this many of them, for this many ticks each.
const BATCH: usize = 16;
const TICKS: usize = 192;
const RATE: f32 = 0.01;
/// The weights of the errors in the expected need and in the risk, beside the cost.
const NEED_WEIGHT: f32 = 0.1;
const RISK_WEIGHT: f32 = 5.0;

type Outputs = [f32; OUTPUTS];

/// A model file, from the traces of each kind of link. `progress` is called after each step.
pub(super) fn fit(
    kinds: &[Vec<&Trace>],
    usual: Conditions,
    seed: u64,
    steps: u32,
    progress: impl Fn(),
) -> Vec<u8> {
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
            let rollout =
                place.get_or_insert_with(|| Rollout::new(Episode::draw(kinds, usual, &mut rng)));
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
    let views: Vec<View> = (0..TICKS).map(|_| rollout.observe()).collect();
    let inputs = Array2::from_shape_fn((TICKS, INPUTS), |(tick, input)| views[tick].inputs[input]);
    let values = network::forward(weights, inputs);
    let outputs = values[values.len() - 1].rows().into_iter();
    let outputs = Vec::from_iter(outputs.map(|row| std::array::from_fn(|output| row[output])));
    let (mut estimates, mut targets) = (Vec::new(), Vec::new());
    for (outputs, view) in outputs.iter().zip(&views) {
        let estimate = decode_outputs(outputs, &view.levels);
        targets.push(view.centre + view.frame_wait + f64::from(estimate.target));
        estimates.push(estimate);
    }
    let effects = rollout.evaluate(&targets);
    let error = |at: usize| errors(&outputs[at], &estimates[at], &views[at], effects[at]);
    let errors: Vec<_> = (0..TICKS).map(error).collect();
    network::backward(weights, &values, Array2::from(errors), gradient);
}

/// The derivative of the loss by each output. Raising a level's score moves the softmax's mean by
/// `share × (level − mean)`. The need has a Huber loss, and the risk a cross-entropy.
fn errors(outputs: &Outputs, estimate: &Estimate, view: &View, effect: Effect) -> Outputs {
    let mut errors = [0.0; OUTPUTS];
    for ((error, share), level) in errors.iter_mut().zip(estimate.shares).zip(view.levels) {
        *error = effect.gradient * share * (level - estimate.level);
    }
    errors[MARGIN] = effect.gradient * to_ms_slope(outputs[MARGIN]);
    if let Some(shortfall) = effect.shortfall {
        let too_high = estimate.need - (estimate.target + shortfall);
        errors[NEED] = NEED_WEIGHT * too_high.clamp(-1.0, 1.0) * to_ms_slope(outputs[NEED]);
        errors[RISK] = RISK_WEIGHT * (estimate.risk - effect.starved);
    }
    errors
}
