//! What kind of signal a link gives, judged by which part of its delay varies most.

mod levels;
mod period;

use serde::Serialize;
pub use slackline_rows::SignalKind;
use slackline_throttle::Micros;

use crate::Trace;
use levels::Levels;
pub use period::Period;

/// Fewer delivered packets say nothing about a link.
const MIN_PACKETS: usize = 3;
/// The most samples that are examined: three hours at 10 ms.
const MAX_SAMPLES: usize = 1 << 20;
/// A link is steady if its standard deviation is below this, and it has next to no spikes.
const STEADY_MS: f32 = 1.5;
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
        let levels = Levels::of(&delays, step);
        let rest = levels.removed_from(&delays);
        let is_quiet = quantile(&rest, 0.999) < SPIKE_MS;
        let kind = if is_quiet && variance(&delays).sqrt() < STEADY_MS {
            SignalKind::Steady
        } else if period.is_some_and(|period| period.strength >= PERIODIC_SHARE) {
            SignalKind::Periodic
        } else if variance(&rest) < 0.5 * variance(&delays) {
            if levels.jump() {
                SignalKind::Stepping
            } else {
                SignalKind::Drifting
            }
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
    let mut rows = trace
        .rows()
        .filter_map(|(time, delay)| Some((time, delay?)))
        .peekable();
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
    let least = (SPIKE_DEVIATIONS * deviation).max(SPIKE_MS);
    let squares = |above: f32| -> f64 {
        let kept = rest.iter().filter(|value| **value > above);
        kept.map(|value| f64::from(*value).powi(2)).sum()
    };
    squares(least) / squares(f32::NEG_INFINITY)
}

fn variance(values: &[f32]) -> f32 {
    let mean = |term: &dyn Fn(f64) -> f64| {
        values
            .iter()
            .map(|value| term(f64::from(*value)))
            .sum::<f64>()
            / values.len() as f64
    };
    let centre = mean(&|value| value);
    mean(&|value| (value - centre).powi(2)) as f32
}

/// Zero for no values.
fn quantile(values: &[f32], share: f64) -> f32 {
    let Some(last) = values.len().checked_sub(1) else {
        return 0.0;
    };
    let rank = (share * last as f64).round() as usize;
    *values
        .to_vec()
        .select_nth_unstable_by(rank, f32::total_cmp)
        .1
}
