//! The period from zero crossings.

use std::ops::RangeInclusive;

use super::math::{Lag, noise_ceiling, sum, sum_pairs};

/// The most by which the cycles' lengths may spread, as a share of their mean.
const MAX_SPREAD: f32 = 0.25;
/// Half the width of the band that a crossing must pass, as a share of the signal's swing. A
/// slow wave needs a wide one against noise, which the few samples of a fast wave may not reach.
const BANDS: [f32; 2] = [0.38, 0.2];

/// How far the signal usually goes on one side of zero. Far samples weigh more than noise does.
fn level(signal: &[f32], side: f32) -> f32 {
    let part = |it: f32| if it * side > 0.0 { it * side } else { 0.0 };
    sum(signal, |it| part(it) * part(it)) / sum(signal, part)
}

/// Twice the mean gap between the zero crossings of `signal`, which is centred.
///
/// A crossing counts once the signal has gone well past zero, so that noise on a slope is one
/// crossing and not ten. Gaps are taken in whole cycles, since a spike's two halves differ.
pub(super) fn period(signal: &[f32], lags: &RangeInclusive<f32>) -> Option<Lag> {
    // Spikes and dips hardly go past zero on their other side, so the band leans their way.
    let (above, below) = (level(signal, 1.0), -level(signal, -1.0));
    let through = |band| mean_cycle(signal, (above + below) / 2.0, band * (above - below), lags);
    BANDS.into_iter().find_map(through)
}

/// The mean time between rises through the band, if those times are regular and the signal repeats.
fn mean_cycle(signal: &[f32], middle: f32, band: f32, lags: &RangeInclusive<f32>) -> Option<Lag> {
    let (mut high, mut last_rise) = (true, None);
    let (mut cycles, mut total, mut squares) = (0.0, 0.0, 0.0);
    for (at, &sample) in signal.iter().enumerate() {
        let was_high = high;
        high = sample > middle + if high { -band } else { band };
        if high
            && !was_high
            && let Some(last) = last_rise.replace(at)
        {
            let length = (at - last) as f32;
            (cycles, total, squares) = (cycles + 1.0, total + length, squares + length * length);
        }
    }
    let samples = total / cycles;
    let spread = (squares / cycles - samples * samples).max(0.0).sqrt();
    // The cycles must also fill the signal: two bumps close together are no period.
    let regular = spread <= MAX_SPREAD * samples && total + 3.0 * samples >= signal.len() as f32;
    if !(regular && lags.contains(&samples)) {
        return None;
    }
    let energy = sum(signal, |sample| sample * sample);
    let rho = |lag: f32| sum_pairs(signal, &signal[lag as usize..], |a, b| a * b) / energy;
    let strength = rho(samples.floor()).max(rho(samples.ceil()));
    (strength >= noise_ceiling(signal.len())).then_some(Lag { samples, strength })
}
