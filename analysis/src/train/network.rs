//! The network on whole batches, forwards and backwards. The weights are one flat list, in the
//! order of a model file.

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut1, ArrayViewMut2};
use ndarray::{Axis, linalg::general_mat_mul};
use rand::Rng;
use rand_distr::StandardNormal;
use slackline_throttle::forecast::training::{LAYERS, MARGIN, OUTPUTS, RISK, WEIGHTS};

/// Weights to start from: the levels weighed about equally, a few milliseconds of margin.
pub(super) fn initial(rng: &mut impl Rng) -> Vec<f32> {
    let mut weights = Vec::with_capacity(WEIGHTS);
    for (layer, (inputs, outputs)) in LAYERS.into_iter().enumerate() {
        let gain = if layer + 1 == LAYERS.len() { 0.1 } else { 1.0 };
        let scale = gain / (inputs as f32).sqrt();
        weights.extend((0..inputs * outputs).map(|_| scale * rng.sample::<f32, _>(StandardNormal)));
        weights.extend((0..outputs).map(|_| 0.0));
    }
    weights[WEIGHTS - OUTPUTS + MARGIN] = 1.0;
    weights[WEIGHTS - OUTPUTS + RISK] = -3.0;
    weights
}

/// Where a layer's matrix and biases begin, and where they end.
fn span(layer: usize) -> [usize; 3] {
    let size = |&(inputs, outputs): &(usize, usize)| (inputs + 1) * outputs;
    let start: usize = LAYERS[..layer].iter().map(size).sum();
    let end = start + size(&LAYERS[layer]);
    [start, end - LAYERS[layer].1, end]
}

fn matrix(weights: &[f32], layer: usize) -> ArrayView2<'_, f32> {
    let [start, biases, _] = span(layer);
    ArrayView2::from_shape(LAYERS[layer], &weights[start..biases]).expect("the span is the shape")
}

/// The inputs, a row for each step, followed by each layer's outputs.
pub(super) fn forward(weights: &[f32], inputs: Array2<f32>) -> Vec<Array2<f32>> {
    let mut values = vec![inputs];
    for layer in 0..LAYERS.len() {
        let [_, biases, end] = span(layer);
        let mut sums = values[layer].dot(&matrix(weights, layer));
        sums += &ArrayView1::from(&weights[biases..end]);
        if layer + 1 < LAYERS.len() {
            sums.mapv_inplace(|sum| sum.max(0.0));
        }
        values.push(sums);
    }
    values
}

/// Adds to `gradient` the derivative by each weight, given `error`, that by each output.
pub(super) fn backward(
    weights: &[f32],
    values: &[Array2<f32>],
    mut error: Array2<f32>,
    gradient: &mut [f32],
) {
    for layer in (0..LAYERS.len()).rev() {
        let [start, biases, end] = span(layer);
        let by_matrix = ArrayViewMut2::from_shape(LAYERS[layer], &mut gradient[start..biases]);
        let mut by_matrix = by_matrix.expect("the span is the shape");
        general_mat_mul(1.0, &values[layer].t(), &error, 1.0, &mut by_matrix);
        let mut by_biases = ArrayViewMut1::from(&mut gradient[biases..end]);
        by_biases += &error.sum_axis(Axis(0));
        if layer > 0 {
            error = error.dot(&matrix(weights, layer).t());
            error.zip_mut_with(&values[layer], |error, &value| {
                *error = if value > 0.0 { *error } else { 0.0 };
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use slackline_throttle::forecast::training::INPUTS;

    use super::*;

    #[test]
    fn the_gradient_agrees_with_finite_differences() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let weights = initial(&mut rng);
        let inputs = Array2::from_shape_fn((2, INPUTS), |_| rng.random_range(-2.0..2.0));
        let error = Array2::from_shape_fn((2, OUTPUTS), |_| rng.random_range(-1.0..1.0));
        let loss = |weights: &[f32]| (&forward(weights, inputs.clone())[3] * &error).sum();
        let mut gradient = vec![0.0; WEIGHTS];
        let values = forward(&weights, inputs.clone());
        backward(&weights, &values, error.clone(), &mut gradient);

        let (middle, mut large) = (loss(&weights), 0);
        for index in (0..WEIGHTS).step_by(23) {
            let [low, high] = [-1e-3, 1e-3].map(|nudge| {
                let mut nudged = weights.clone();
                nudged[index] += nudge;
                loss(&nudged)
            });
            // A rectifier's kink may lie on one side.
            let slopes = [middle - low, high - middle].map(|rise| rise / 1e-3);
            let is_near = |slope: &f32| (slope - gradient[index]).abs() < 2e-3;
            assert!(slopes.iter().any(is_near), "weight {index}: {slopes:?}");
            large += usize::from(slopes[0].abs() > 0.01);
        }
        assert!(large > 30, "only {large} weights mattered");
    }
}
