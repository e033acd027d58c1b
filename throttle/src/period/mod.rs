//! Finding the period of a signal. "No period" is an answer.

mod acf;
mod crossings;
mod math;
mod psd;
mod transform;

use std::ops::RangeInclusive;

use math::Lag;
pub(crate) use math::sum;
pub(crate) use transform::{MAX_ON_STACK, Transform};

use crate::Micros;

/// A way to find a signal's period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
pub struct Period {
    /// Its length.
    pub length: Micros,
    /// How well the signal repeats after it, from 0 to 1: the autocorrelation at that lag.
    pub strength: f32,
}

impl Estimator {
    /// The period of `signal`, sampled every `step`, among `periods` that fit into it twice.
    ///
    /// ```
    /// use slackline_throttle::{Micros, period::Estimator};
    ///
    /// let (ms, sawtooth) = (Micros::millis, Vec::from_iter((0..500).map(|at| (at % 25) as f32)));
    /// let period = Estimator::Acf.period(&sawtooth, ms(16), ms(80)..=ms(2400));
    /// assert_eq!(period.map(|it| it.length.ms().round()), Some(400.0));
    /// ```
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
    pub(crate) fn estimate(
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
            Self::Acf => acf::first_real(acf::peaks(work.autocorrelation(), &lags)),
            Self::Psd => {
                let peak = psd::peak(work.power(), &lags)?;
                psd::fundamental(peak, work.invert_power(), &lags)
            }
        })?
    }
}

pub(crate) fn in_samples(periods: &RangeInclusive<Micros>, step: Micros) -> RangeInclusive<f32> {
    let samples = |period: &Micros| (period.ms() / step.ms()) as f32;
    samples(periods.start())..=samples(periods.end())
}

/// ρk = γk/γ0 for each lag k below the signal's length N, the covariance γ taken with 1/N.
/// A constant signal gives zeros.
pub fn autocorrelation(signal: &[f32]) -> Vec<f32> {
    let transform = Transform::new(signal.len());
    let found = transform.with_centred([signal, &[]], |work| work.autocorrelation().to_vec());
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
