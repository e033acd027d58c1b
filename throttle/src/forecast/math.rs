//! Cheap stand-ins for logarithms and exponentials. They use only exact operations, so a model
//! gives the same answers on every machine.

/// Nearly `log2(x)` for a positive `x`: exact at powers of two, and straight between them.
#[inline]
pub(super) fn log2(x: f32) -> f32 {
    x.to_bits() as i32 as f32 / (1 << 23) as f32 - 127.0
}

/// Keeps small differences in milliseconds apart and large ones within reach: 2 is 0.5, 510 is 4.
#[inline]
pub(super) fn squash(ms: f32) -> f32 {
    (0.5 * log2(1.0 + 0.5 * ms.abs())).copysign(ms)
}

/// `exp(x)` for `x` up to 0, within 0.005.
#[inline]
pub(super) fn decay(x: f32) -> f32 {
    let mut y = larger(1.0 + x / 64.0, 0.5);
    for _ in 0..6 {
        y *= y;
    }
    y
}

/// `max` without its care for NaN, which keeps loops from being vectorised.
#[inline]
pub(super) fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

#[inline]
pub(super) fn smaller<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

/// Where the first of the smallest values is.
#[inline]
pub(super) fn index_of_min(values: &[f32]) -> usize {
    let min = values.iter().copied().fold(f32::MAX, smaller);
    values.iter().position(|&value| value == min).unwrap_or(0)
}

/// `from`, moved toward `to` by at most `limit`.
#[inline]
pub(super) fn toward(from: f32, to: f32, limit: f32) -> f32 {
    from + smaller(larger(to - from, -limit), limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stand_ins_are_near_the_real_functions() {
        for step in 0..4000 {
            let x = step as f32 / 40.0;
            assert!((decay(-x) - (-x).exp()).abs() < 0.005, "exp(-{x})");
            assert!((log2(1.0 + x) - (1.0 + x).log2()).abs() < 0.09, "log2({x})");
        }
        assert_eq!([2.0, -510.0, 0.0].map(squash), [0.5, -4.0, 0.0]);
    }
}
