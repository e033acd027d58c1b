//! Arithmetic that the estimators share.

/// A period in samples, with the autocorrelation at that lag.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lag {
    pub samples: f32,
    pub strength: f32,
}

/// The sum of `term` over pairs, kept in lanes so that it compiles to vector instructions.
#[inline]
pub(super) fn sum_pairs(left: &[f32], right: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let count = left.len().min(right.len());
    let (left, left_rest) = left[..count].as_chunks::<16>();
    let (right, right_rest) = right[..count].as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..16 {
            lanes[lane] += term(left[lane], right[lane]);
        }
    }
    let rest = left_rest.iter().zip(right_rest).map(|(&a, &b)| term(a, b));
    lanes.iter().sum::<f32>() + rest.sum::<f32>()
}

#[inline]
pub(crate) fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    sum_pairs(values, values, |value, _| term(value))
}

/// Where the parabola through three evenly spaced points peaks, as a shift from the middle one.
///
/// Through (−1, `before`), (0, `at`) and (1, `after`), its slope at 0 is `(after − before) / 2` and
/// its second derivative is `curve`. The slope is therefore zero at `(before − after) / (2 curve)`.
pub(super) fn vertex(before: f32, at: f32, after: f32) -> f32 {
    let curve = before - 2.0 * at + after;
    let shift = (0.5 * (before - after) / curve).clamp(-0.5, 0.5);
    if curve < 0.0 { shift } else { 0.0 }
}

/// The autocorrelation that noise of `count` samples does not reach at any lag. White noise gives a
/// standard deviation of `1 / √count` at each lag, and this is 4.5 of those.
pub(super) fn noise_ceiling(count: usize) -> f32 {
    (4.5 / (count as f32).sqrt()).max(0.25)
}
