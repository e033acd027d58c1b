//! The period from the power spectral density.

use std::ops::RangeInclusive;

use rustfft::num_complex::Complex32;

use super::acf;
use super::math::{Lag, vertex};

/// The period, in samples, at the highest bin of `power` within `lags`.
pub(super) fn peak(power: &[Complex32], lags: &RangeInclusive<f32>) -> Option<f32> {
    let size = 2.0 * (power.len() - 1) as f32;
    let lowest = ((size / lags.end()) as usize).max(1);
    let highest = ((size / lags.start()).ceil() as usize).min(power.len() - 2);
    // Floats that are not negative sort as their bits do, which is the quicker comparison.
    let bins = (lowest..).zip(power.get(lowest..=highest)?);
    let (bin, _) = bins.max_by_key(|(_, bin)| bin.re.to_bits())?;
    Some(size / (bin as f32 + vertex(power[bin - 1].re, power[bin].re, power[bin + 1].re)))
}

/// The first multiple of `peak` after which the signal really repeats.
///
/// A spectrum always has a highest bin, also for noise, and a spike train's harmonics are all as
/// high as its fundamental. The autocorrelation `rho` tells both apart.
pub(super) fn fundamental(peak: f32, rho: &[f32], lags: &RangeInclusive<f32>) -> Option<Lag> {
    acf::first_real(acf::peaks(rho, lags).filter_map(|hill| {
        let samples = (hill.samples / peak).round() * peak;
        ((samples - hill.samples).abs() <= 0.12 * hill.samples).then_some(Lag { samples, ..hill })
    }))
}
