//! Classifies a player's uplink delay over one interval. The player's policy has no effect on it.
//!
//! This is a row's `signal_kind`. `inspect` gives a whole link a `kind`, from minutes of delays and
//! with no limit on its work; the two agree on what [`is_steady`].

use slackline_rows::SignalKind;
use slackline_throttle::{Micros, Offset};

const BINS: usize = 128;
/// With fewer bins that had a packet, the kind is unknown.
const MIN_BINS: usize = 16;
/// A change of level below this many milliseconds is no step or drift.
const MIN_CHANGE_MS: f32 = 4.0;
/// The autocorrelation that makes a period.
const MIN_CORRELATION: f32 = 0.5;

/// Whether a delay hardly varies, given its standard deviation and the height of its spikes.
pub fn is_steady(deviation_ms: f32, spike_ms: f32) -> bool {
    deviation_ms < 1.5 && spike_ms < 10.0
}

/// The max delay in each of an interval's bins, by time of arrival.
pub(crate) struct Shape {
    width: Micros,
    first_delay: Option<Offset>,
    /// Milliseconds above the first delay; NaN where nothing came.
    bins: [f32; BINS],
}

impl Shape {
    pub fn new(interval: Micros) -> Self {
        Self {
            width: interval / BINS as i64,
            first_delay: None,
            bins: [f32::NAN; BINS],
        }
    }

    pub fn packet(&mut self, since_start: Micros, delay: Offset) {
        let ms = (delay - *self.first_delay.get_or_insert(delay)).ms() as f32;
        let index = usize::try_from(since_start.get() / self.width.get()).unwrap_or(0);
        if let Some(bin) = self.bins.get_mut(index) {
            *bin = bin.max(ms);
        }
    }

    /// The interval's shape; the next one starts empty.
    pub fn take(&mut self) -> SignalKind {
        self.first_delay = None;
        let mut bins = std::mem::replace(&mut self.bins, [f32::NAN; BINS]);
        let filled = |bin: &f32| !bin.is_nan();
        if bins.iter().copied().filter(filled).count() < MIN_BINS {
            return SignalKind::Unknown;
        }
        let first = bins.iter().position(filled).unwrap_or(0);
        let last = bins.iter().rposition(filled).unwrap_or(0);
        for index in first + 1..last {
            if bins[index].is_nan() {
                bins[index] = bins[index - 1];
            }
        }
        classify(&bins[first..=last])
    }
}

fn quantile(values: impl Iterator<Item = f32>, share: f32) -> f32 {
    let mut sorted = [0.0; BINS];
    let len = sorted
        .iter_mut()
        .zip(values)
        .map(|(place, value)| *place = value)
        .count();
    let rank = ((len - 1) as f32 * share).round() as usize;
    *sorted[..len].select_nth_unstable_by(rank, f32::total_cmp).1
}

fn classify(delays: &[f32]) -> SignalKind {
    let at = |part: &[f32], share| quantile(part.iter().copied(), share);
    let (median, max) = (at(delays, 0.5), at(delays, 1.0));
    let variance = covariance(delays, 0) / delays.len() as f32;
    if is_steady(variance.sqrt(), max - median) {
        return SignalKind::Steady;
    }
    if repeats(delays) {
        return SignalKind::Periodic;
    }
    let noise = quantile(delays.windows(2).map(|pair| (pair[1] - pair[0]).abs()), 0.5);
    let eighth = delays.len() / 8;
    let change = (at(&delays[delays.len() - eighth..], 0.5) - at(&delays[..eighth], 0.5)).abs();
    if change > MIN_CHANGE_MS.max(4.0 * noise) {
        let jump = |span: &[f32]| (at(&span[3..], 0.5) - at(&span[..3], 0.5)).abs();
        let sudden = delays.windows(6).any(|span| jump(span) > 0.6 * change);
        return if sudden {
            SignalKind::Stepping
        } else {
            SignalKind::Drifting
        };
    }
    let ordinary = at(delays, 0.75) - at(delays, 0.25);
    if max - median > (2.0 * MIN_CHANGE_MS).max(5.0 * ordinary) {
        SignalKind::Spiky
    } else {
        SignalKind::Noisy
    }
}

/// The sum of the products of deviations from the mean that lie `lag` bins apart.
fn covariance(delays: &[f32], lag: usize) -> f32 {
    let mean = delays.iter().sum::<f32>() / delays.len() as f32;
    let pairs = delays.iter().zip(&delays[lag..]);
    pairs.map(|(a, b)| (a - mean) * (b - mean)).sum()
}

/// Whether the autocorrelation comes back up after it has fallen below zero.
fn repeats(delays: &[f32]) -> bool {
    let threshold = MIN_CORRELATION * covariance(delays, 0);
    (1..delays.len() / 2)
        .map(|lag| covariance(delays, lag))
        .skip_while(|&value| value > 0.0)
        .any(|value| value > threshold)
}
