//! AdamW, with clipping against the rare batch that holds an outage.

const DECAY: f32 = 0.05;

pub(super) struct Adam {
    means: Vec<f32>,
    squares: Vec<f32>,
    steps: i32,
    usual_norm: Option<f32>,
}

impl Adam {
    pub fn new(count: usize) -> Self {
        Self {
            means: vec![0.0; count],
            squares: vec![0.0; count],
            steps: 0,
            usual_norm: None,
        }
    }

    pub fn step(&mut self, weights: &mut [f32], gradient: &[f32], rate: f32) {
        let norm = gradient.iter().map(|one| one * one).sum::<f32>().sqrt();
        if !norm.is_normal() {
            return;
        }
        let usual = self.usual_norm.get_or_insert(norm);
        let clipped = norm.min(3.0 * *usual);
        *usual += 0.02 * (clipped - *usual);

        self.steps += 1;
        let [seen_mean, seen_square] = [0.9f32, 0.99].map(|keep| 1.0 - keep.powi(self.steps));
        let moments = self.means.iter_mut().zip(&mut self.squares);
        for ((weight, gradient), (mean, square)) in weights.iter_mut().zip(gradient).zip(moments) {
            let gradient = gradient * clipped / norm;
            *mean += 0.1 * (gradient - *mean);
            *square += 0.01 * (gradient * gradient + 1e-12 - *square);
            let direction = *mean / seen_mean / (*square / seen_square).sqrt();
            *weight -= rate * (direction + DECAY * *weight);
        }
    }
}
