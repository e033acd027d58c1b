//! The period from the autocorrelation.

use std::ops::RangeInclusive;

use super::math::{Lag, noise_ceiling, vertex};

/// A peak is real if it reaches this share of the highest. Where a period is not a whole number of
/// samples, a multiple of it can stand higher than the period itself.
const SHARE_OF_HIGHEST: f32 = 0.6;

/// The first real one of `peaks`, which are in order of lag.
pub(super) fn first_real(mut peaks: impl Iterator<Item = Lag> + Clone) -> Option<Lag> {
    let highest = peaks.clone().map(|peak| peak.strength).reduce(f32::max)?;
    peaks.find(|peak| peak.strength >= SHARE_OF_HIGHEST * highest)
}

/// The top of each hill of the autocorrelation `rho` that noise does not explain, in order of lag.
///
/// A hill must also rise well above the dip before it. Otherwise every ripple on the slow decay
/// of a step or a drift would count.
pub(super) fn peaks(rho: &[f32], lags: &RangeInclusive<f32>) -> impl Iterator<Item = Lag> + Clone {
    let ceiling = noise_ceiling(rho.len());
    let last = (lags.end().ceil() as usize).min(rho.len().saturating_sub(2));
    let mut lag = 1;
    let hills = std::iter::from_fn(move || {
        let mut dip = f32::INFINITY;
        while lag <= last && (rho[lag] < ceiling || rho[lag] < dip + ceiling) {
            dip = dip.min(rho[lag]);
            lag += 1;
        }
        if lag > last {
            return None;
        }
        let mut top = lag;
        while lag + 1 < rho.len() && rho[lag] > rho[top] - ceiling {
            top = if rho[lag] > rho[top] { lag } else { top };
            lag += 1;
        }
        let samples = top as f32 + vertex(rho[top - 1], rho[top], rho[top + 1]);
        let strength = rho[top];
        Some(Lag { samples, strength })
    });
    hills.filter(|hill| lags.contains(&hill.samples))
}
