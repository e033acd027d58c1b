//! Finding the period of a signal. "No period" is an answer.

mod acf;
mod crossings;
mod psd;
mod tracker;
mod transform;

use std::ops::RangeInclusive;

pub(crate) use tracker::Tracker;
use transform::Transform;

use crate::Micros;

/// A way to find a signal's period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Estimator {
    /// Twice the mean gap between crossings of the signal's mean, if the gaps are regular.
    Crossings,
    /// The lag of the autocorrelation's first real peak.
    Acf,
    /// The period at the peak of the autocorrelation's DFT, or its fundamental if it is a harmonic.
    Psd,
}

/// A period that was found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Period {
    /// Its length.
    pub length: Micros,
    /// How well the signal repeats after it, from 0 to 1: the autocorrelation at that lag.
    pub strength: f32,
}

/// A period in samples.
#[derive(Clone, Copy, Debug)]
struct Lag {
    samples: f32,
    strength: f32,
}

impl Estimator {
    /// The period of `signal`, sampled every `step`, among `periods` that fit into it twice.
    pub fn period(
        self,
        signal: &[f32],
        step: Micros,
        periods: RangeInclusive<Micros>,
    ) -> Option<Period> {
        let transform = Transform::new(signal.len());
        let lag = self.estimate(&transform, [signal, &[]], &in_samples(&periods, step))?;
        Some(Period {
            length: step.scaled(lag.samples.into()),
            strength: lag.strength,
        })
    }

    /// The signal comes in two parts, as a ring holds it.
    fn estimate(
        self,
        transform: &Transform,
        signal: [&[f32]; 2],
        lags: &RangeInclusive<f32>,
    ) -> Option<Lag> {
        let count = signal[0].len() + signal[1].len();
        let lags = lags.start().max(2.0)..=lags.end().min(count as f32 / 2.0);
        if lags.is_empty() {
            return None;
        }
        transform.with_centred(signal, |work| match self {
            Self::Crossings => crossings::period(work.signal(), &lags),
            Self::Acf => {
                work.power();
                acf::period(work.autocorrelation(), &lags)
            }
            Self::Psd => {
                let peak = psd::peak(work.power(), &lags)?;
                psd::fundamental(peak, work.autocorrelation(), &lags)
            }
        })?
    }
}

fn in_samples(periods: &RangeInclusive<Micros>, step: Micros) -> RangeInclusive<f32> {
    let samples = |period: &Micros| (period.ms() / step.ms()) as f32;
    samples(periods.start())..=samples(periods.end())
}

/// ρk = γk/γ0 for each lag k below the signal's length N, the covariance γ taken with 1/N.
/// A constant signal gives zeros.
pub fn autocorrelation(signal: &[f32]) -> Vec<f32> {
    let found = Transform::new(signal.len()).with_centred([signal, &[]], |work| {
        work.power();
        work.autocorrelation().to_vec()
    });
    found.unwrap_or_else(|| vec![0.0; signal.len()])
}

/// The DFT of the two-sided [`autocorrelation`], at evenly spaced frequencies from zero to half a
/// cycle per sample, both included. White noise gives about 1 throughout, a constant signal zeros.
pub fn spectral_density(signal: &[f32]) -> Vec<f32> {
    let transform = Transform::new(signal.len());
    let found = transform.with_centred([signal, &[]], |work| {
        work.power().iter().map(|bin| bin.re).collect()
    });
    found.unwrap_or_else(|| vec![0.0; transform.bins()])
}

/// The sum of `term` over pairs, kept in lanes so that it compiles to vector instructions.
#[inline]
fn sum_pairs(left: &[f32], right: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let count = left.len().min(right.len());
    let ((left, left_rest), (right, right_rest)) = (
        left[..count].as_chunks::<16>(),
        right[..count].as_chunks::<16>(),
    );
    let mut lanes = [0.0; 16];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..16 {
            lanes[lane] += term(left[lane], right[lane]);
        }
    }
    lanes.iter().sum::<f32>()
        + left_rest
            .iter()
            .zip(right_rest)
            .map(|(&a, &b)| term(a, b))
            .sum::<f32>()
}

/// Where the parabola through three evenly spaced points peaks, as a shift from the middle one.
fn vertex(before: f32, at: f32, after: f32) -> f32 {
    let curve = before - 2.0 * at + after;
    if curve < 0.0 {
        (0.5 * (before - after) / curve).clamp(-0.5, 0.5)
    } else {
        0.0
    }
}

/// The autocorrelation that noise of `count` samples does not reach at any lag.
fn noise_ceiling(count: usize) -> f32 {
    (4.5 / (count as f32).sqrt()).max(0.25)
}
