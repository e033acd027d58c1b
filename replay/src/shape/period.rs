//! The period of a whole capture.
//!
//! The throttle's estimators answer from a few seconds and must answer at once. With the whole
//! capture there is room for a stricter test: the autocorrelation must peak at a lag, at twice
//! that lag and at three times that lag, each time by more than chance allows.

use serde::Serialize;
use slackline_throttle::{Micros, period::autocorrelation};

const REPEATS: usize = 3;
const MIN_LAG: usize = 3;
/// The threshold for one lag. It rises with the number of independent ones: to 3 for a thousand.
const MIN_SIGMAS: f64 = 2.0;
/// A period that explains less of the variance than this is of no use to anyone.
const MIN_STRENGTH: f64 = 0.02;
/// Every multiple of a period scores as well as the period, so the first good lag wins.
const SHARE_OF_BEST: f64 = 0.6;

/// A period of the delay, and how sure it is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Period {
    /// Its length.
    pub length_ms: f64,
    /// The share of the delay's variance that repeats, from 0 to 1.
    pub strength: f64,
    /// How many standard errors the weakest of three repeats stands above chance; at least 2.
    pub sigmas: f64,
}

pub(super) fn find(delays: &[f32], step: Micros) -> Option<Period> {
    let curve = Curve::new(autocorrelation(delays));
    let lags = MIN_LAG..=delays.len() / (REPEATS + 1);
    // Rare spikes are far from normal noise: one chance pair of them makes a peak.
    let min_strength = MIN_STRENGTH.max(2.5 * largest_pair(delays));
    let is_real = |found: &Comb| found.strength >= min_strength && found.sigmas >= found.threshold;
    let real: Vec<Comb> = lags.map(|lag| curve.comb(lag)).filter(is_real).collect();
    let best = real.iter().map(|comb| comb.strength).reduce(f64::max)?;
    let is_good = |comb: &&Comb| comb.strength >= SHARE_OF_BEST * best;
    let first = real.iter().find(is_good)?.lag;
    let hill = first..first * 1.4;
    let hill = real.iter().filter(|it| hill.contains(&it.lag));
    let top = hill.max_by(|a, b| a.strength.total_cmp(&b.strength))?;
    Some(Period {
        length_ms: top.lag * step.ms(),
        strength: top.strength.min(1.0),
        sigmas: top.sigmas,
    })
}

/// The most that one pair of samples can add to the autocorrelation.
fn largest_pair(delays: &[f32]) -> f64 {
    let mean = delays.iter().copied().map(f64::from).sum::<f64>() / delays.len() as f64;
    let (mut first, mut second, mut squares) = (0.0_f64, 0.0_f64, f64::MIN_POSITIVE);
    for size in delays.iter().map(|delay| (f64::from(*delay) - mean).abs()) {
        (first, second) = (first.max(size), second.max(first.min(size)));
        squares += size * size;
    }
    first * second / squares
}

/// How well a signal repeats after a lag.
struct Comb {
    /// In samples, from the last of the peaks.
    lag: f64,
    strength: f64,
    sigmas: f64,
    /// The sigmas that chance does not reach.
    threshold: f64,
}

/// An autocorrelation, with running sums of its values and of their squares.
struct Curve {
    rho: Vec<f32>,
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Curve {
    fn new(rho: Vec<f32>) -> Self {
        let running = |power: i32| {
            let sums = rho.iter().scan(0.0, |sum, value| {
                *sum += f64::from(*value).powi(power);
                Some(*sum)
            });
            sums.collect()
        };
        Self {
            sums: running(1),
            squares: running(2),
            rho,
        }
    }

    fn comb(&self, lag: usize) -> Comb {
        let count = self.rho.len() as f64;
        let (mut strength, mut evidence, mut last_peak) = (f64::INFINITY, f64::INFINITY, lag);
        for repeat in 1..=REPEATS {
            // The true period lies within half a sample of `lag`.
            let (centre, slack) = (repeat * lag, repeat.div_ceil(2).min(lag / 2));
            let by_height = |a: &usize, b: &usize| self.rho[*a].total_cmp(&self.rho[*b]);
            let near = centre - slack..=centre + slack;
            last_peak = near.max_by(by_height).unwrap_or(centre);
            // Measured from the mean over a whole cycle, so that steps and drift count for nothing.
            let from = centre - lag / 2 - 1;
            let around = (self.sums[from + lag] - self.sums[from]) / lag as f64;
            let overlap = 1.0 - centre as f64 / count;
            let height = f64::from(self.rho[last_peak]) - around;
            strength = strength.min(height / overlap);
            // Fewer pairs of samples lie behind a long lag.
            evidence = evidence.min(height / overlap.sqrt());
        }
        // Bartlett's formula: if a signal's memory ends at lag q, a later ρ has the variance
        // (1 + 2 Σ ρk² over 1..=q) / N. Here q is half of the lag, and `squares` includes ρ0² = 1.
        let error = ((2.0 * self.squares[lag / 2] - 1.0) / count).sqrt();
        let independent_lags = error.powi(-2) / (REPEATS + 1) as f64;
        Comb {
            lag: last_peak as f64 / REPEATS as f64,
            strength,
            sigmas: evidence / error,
            threshold: MIN_SIGMAS + independent_lags.max(1.0).log10() / 3.0,
        }
    }
}
