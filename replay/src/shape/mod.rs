//! The shape of a whole capture, judged by which part of its delay varies most.
//!
//! A row's `signal_kind` uses the same words under a different rule: a server judges only the few
//! seconds of that row, and with no allocation. The two need not agree on one link.

mod levels;
mod period;

use serde::Serialize;
pub use slackline_rows::SignalKind;
use slackline_session::is_steady;
use slackline_throttle::Micros;

use crate::Trace;
use levels::{quantile, remove_level};
pub use period::Period;

/// Fewer delivered packets say nothing about a link.
const MIN_PACKETS: usize = 3;
/// The most samples that are examined: three hours at 10 ms.
const MAX_SAMPLES: usize = 1 << 20;
/// A delay is a spike if it is this far above its level, and `SPIKE_DEVIATIONS` too.
const SPIKE_MS: f32 = 10.0;
const SPIKE_DEVIATIONS: f32 = 6.0;
/// The share of the variance that must repeat for a link to be called periodic.
const PERIODIC_SHARE: f64 = 0.3;

/// The kind of a link's delay.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Shape {
    /// The part that varies most.
    pub kind: SignalKind,
    /// A period that chance does not explain. A link of any kind may have a weak one.
    pub period: Option<Period>,
}

impl Shape {
    /// Classifies a trace. Periods are sought in its first million samples, from three samples
    /// to a quarter of that stretch.
    pub fn of(trace: &Trace) -> Self {
        let delivered = trace.rows().filter(|row| row.1.is_some());
        if delivered.take(MIN_PACKETS).count() < MIN_PACKETS {
            return Self {
                kind: SignalKind::Unknown,
                period: None,
            };
        }
        let step = trace.interval().max(Micros::millis(1));
        let period = period::find(&resample(trace, step), step);

        let step = step.max(trace.end() / MAX_SAMPLES as i64);
        let delays = resample(trace, step);
        let (rest, level_jumps) = remove_level(&delays, step);
        let is_slow = variance(&rest) < 0.5 * variance(&delays);
        let kind = if is_steady(variance(&delays).sqrt(), quantile(&rest, 0.999)) {
            SignalKind::Steady
        } else if period.is_some_and(|period| period.strength >= PERIODIC_SHARE) {
            SignalKind::Periodic
        } else if is_slow && level_jumps {
            SignalKind::Stepping
        } else if is_slow {
            SignalKind::Drifting
        } else if spike_share(&rest) > 0.5 {
            SignalKind::Spiky
        } else {
            SignalKind::Noisy
        };
        Self { kind, period }
    }
}

/// The delay in milliseconds every `step`. A lost packet repeats the delay before it.
fn resample(trace: &Trace, step: Micros) -> Vec<f32> {
    let count = ((trace.end().get() / step.get()) as usize + 1).min(MAX_SAMPLES);
    let delivered = trace.rows().filter_map(|row| Some((row.0, row.1?)));
    let mut rows = delivered.peekable();
    let mut held = rows.peek().map_or(Micros::ZERO, |row| row.1);
    let sample = |index| {
        // Half a step late, so that a row sent a hair after its slot is not skipped.
        let time = step * index as i64 + step / 2;
        while let Some((_, delay)) = rows.next_if(|row| row.0 <= time) {
            held = delay;
        }
        held.ms() as f32
    };
    (0..count).map(sample).collect()
}

/// The share of the squares of `rest` that lies in spikes.
fn spike_share(rest: &[f32]) -> f64 {
    let sizes: Vec<f32> = rest.iter().map(|value| value.abs()).collect();
    // For normal noise, this multiple of the median size is the standard deviation.
    let deviation = 1.48 * quantile(&sizes, 0.5);
    let threshold = (SPIKE_DEVIATIONS * deviation).max(SPIKE_MS);
    let squares = |above: f32| -> f64 {
        let kept = rest.iter().filter(|value| **value > above);
        kept.map(|value| f64::from(*value).powi(2)).sum()
    };
    squares(threshold) / squares(f32::NEG_INFINITY)
}

fn variance(values: &[f32]) -> f32 {
    let (values, count) = (values.iter().copied().map(f64::from), values.len() as f64);
    let mean = values.clone().sum::<f64>() / count;
    (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count) as f32
}
