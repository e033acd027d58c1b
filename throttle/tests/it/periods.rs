//! The estimators against signals of known period, and the transforms against their definitions.

use std::f64::consts::TAU;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use slackline_throttle::Micros;
use slackline_throttle::period::{Estimator, autocorrelation, spectral_density};

const ESTIMATORS: [Estimator; 3] = [Estimator::Crossings, Estimator::Acf, Estimator::Psd];

/// The default history of `shape`, a function of milliseconds, with noise of deviation `noise`.
fn sampled(seed: u64, noise: f64, shape: impl Fn(f64) -> f64) -> Vec<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let start = rng.random_range(0.0..2000.0);
    let sample = |tick| {
        let noise = noise * rng.sample::<f64, _>(StandardNormal);
        (40.0 + shape(start + 16.0 * f64::from(tick)) + noise) as f32
    };
    (0..512).map(sample).collect()
}

fn period_ms(estimator: Estimator, signal: &[f32]) -> Option<f64> {
    let periods = Micros::millis(80)..=Micros::millis(2400);
    let found = estimator.period(signal, Micros::millis(16), periods);
    found.map(|period| period.length.ms())
}

/// `shape` takes the time into a cycle and the cycle's length.
fn assert_found(noise: f64, shape: impl Fn(f64, f64) -> f64) {
    let mut misses = Vec::new();
    for period in [
        100.0, 130.0, 200.0, 333.0, 500.0, 750.0, 1000.0, 1400.0, 2000.0,
    ] {
        for seed in 0..10 {
            let signal = sampled(seed, noise, |time| shape(time % period, period));
            for estimator in ESTIMATORS {
                let found = period_ms(estimator, &signal);
                if found.is_none_or(|found| (found / period - 1.0).abs() > 0.08) {
                    misses.push((estimator, period, seed, found));
                }
            }
        }
    }
    assert_eq!(misses, []);
}

#[test]
fn the_period_of_a_noisy_sine_is_found() {
    assert_found(2.5, |time, period| 10.0 * (TAU * time / period).sin());
}

#[test]
fn the_period_of_a_noisy_square_wave_is_found() {
    assert_found(
        3.0,
        |time, period| if time < period / 2.0 { 10.0 } else { -10.0 },
    );
}

#[test]
fn the_period_of_a_noisy_spike_train_is_found() {
    assert_found(3.0, |time, _| if time < 32.0 { 50.0 } else { 0.0 });
}

#[test]
fn noise_a_constant_a_step_and_a_drift_have_no_period() {
    for estimator in ESTIMATORS {
        for seed in 0..200 {
            let none = |noise, shape: fn(f64) -> f64| {
                assert_eq!(
                    period_ms(estimator, &sampled(seed, noise, shape)),
                    None,
                    "{estimator:?} {seed}"
                );
            };
            none(5.0, |_| 0.0);
            none(0.0, |_| 1234.567);
            none(2.0, |time| if time < 5000.0 { 0.0 } else { 30.0 });
            none(2.0, |time| time / 200.0);
        }
        assert_eq!(period_ms(estimator, &[]), None);
        assert_eq!(period_ms(estimator, &[f32::NAN; 100]), None);
    }
}

fn direct_autocorrelation(signal: &[f32]) -> Vec<f64> {
    let count = signal.len() as f64;
    let mean = signal.iter().map(|&x| f64::from(x)).sum::<f64>() / count;
    let covariance = |lag: usize| {
        let pairs = signal.iter().zip(&signal[lag..]);
        pairs
            .map(|(&a, &b)| (f64::from(a) - mean) * (f64::from(b) - mean))
            .sum::<f64>()
            / count
    };
    let variance = covariance(0);
    (0..signal.len())
        .map(|lag| covariance(lag) / variance)
        .collect()
}

#[test]
fn the_transforms_agree_with_their_definitions() {
    for count in [2, 3, 100, 256, 511, 512] {
        let signal = &sampled(7, 4.0, |time| 6.0 * (time / 70.0).sin())[..count];
        let rho = direct_autocorrelation(signal);
        assert_eq!(autocorrelation(signal).len(), count);
        for (fast, direct) in autocorrelation(signal).into_iter().zip(&rho) {
            assert!((f64::from(fast) - direct).abs() < 1e-5);
        }

        let density = spectral_density(signal);
        for (bin, &fast) in density.iter().enumerate() {
            let turn = TAU * bin as f64 / (2 * (density.len() - 1)) as f64;
            let one_side: f64 = (1..count)
                .map(|lag| rho[lag] * (turn * lag as f64).cos())
                .sum();
            let direct = 1.0 + 2.0 * one_side;
            assert!((f64::from(fast) - direct).abs() < 1e-5 * (1.0 + direct));
        }
    }
}
