//! Names the shape of a player's uplink delay over one window, alike under every policy.

use slackline_rows::SignalKind;
use slackline_throttle::{Micros, Offset};

const BINS: usize = 128;
const LEAST_BINS: usize = 16;
/// Milliseconds of change that a player could not feel.
const FLAT: f32 = 4.0;
/// The autocorrelation that makes a period.
const REPEATS: f32 = 0.5;

/// The greatest delay in each of a window's bins, by time of arrival.
pub(crate) struct Shape {
    width: Micros,
    anchor: Option<Offset>,
    /// Milliseconds above the anchor; NaN where nothing came.
    bins: [f32; BINS],
}

impl Shape {
    pub fn new(window: Micros) -> Self {
        Self {
            width: window / BINS as i64,
            anchor: None,
            bins: [f32::NAN; BINS],
        }
    }

    pub fn packet(&mut self, into_window: Micros, delay: Offset) {
        let ms = (delay - *self.anchor.get_or_insert(delay)).ms() as f32;
        let index = usize::try_from(into_window.get() / self.width.get()).unwrap_or(0);
        if let Some(bin) = self.bins.get_mut(index) {
            *bin = bin.max(ms);
        }
    }

    /// The window's shape; the next one starts empty.
    pub fn take(&mut self) -> SignalKind {
        self.anchor = None;
        let mut bins = std::mem::replace(&mut self.bins, [f32::NAN; BINS]);
        let filled = |bin: &f32| !bin.is_nan();
        if bins.iter().copied().filter(filled).count() < LEAST_BINS {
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
    let (least, median, most) = (at(delays, 0.0), at(delays, 0.5), at(delays, 1.0));
    if most - least < FLAT {
        return SignalKind::Steady;
    }
    if repeats(delays) {
        return SignalKind::Periodic;
    }
    let noise = quantile(delays.windows(2).map(|pair| (pair[1] - pair[0]).abs()), 0.5);
    let eighth = delays.len() / 8;
    let change = (at(&delays[delays.len() - eighth..], 0.5) - at(&delays[..eighth], 0.5)).abs();
    if change > FLAT.max(4.0 * noise) {
        let jump = |span: &[f32]| (at(&span[3..], 0.5) - at(&span[..3], 0.5)).abs();
        let sudden = delays.windows(6).any(|span| jump(span) > 0.6 * change);
        return if sudden {
            SignalKind::Stepping
        } else {
            SignalKind::Drifting
        };
    }
    let ordinary = at(delays, 0.75) - at(delays, 0.25);
    if most - median > (2.0 * FLAT).max(5.0 * ordinary) {
        SignalKind::Spiky
    } else {
        SignalKind::Noisy
    }
}

/// Whether the autocorrelation comes back up after it has fallen below zero.
fn repeats(delays: &[f32]) -> bool {
    let mean = delays.iter().sum::<f32>() / delays.len() as f32;
    let covariance = |lag: usize| -> f32 {
        delays
            .iter()
            .zip(&delays[lag..])
            .map(|(a, b)| (a - mean) * (b - mean))
            .sum()
    };
    let variance = covariance(0);
    (1..delays.len() / 2)
        .map(covariance)
        .skip_while(|&value| value > 0.0)
        .any(|value| value > REPEATS * variance)
}
