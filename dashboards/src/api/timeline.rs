//! Tick-by-tick series, thinned to what a chart can show without hiding a spike.

use serde::Serialize;
use slackline_replay::{Trace, run::Observer};
use slackline_throttle::{Decision, Fate, Micros, Offset};

use crate::{error::Problem, query::Params};

/// Up to 40 s, every tick has a point of its own.
const MOST_POINTS: i64 = 2500;

/// The part of a run that the reader zoomed in on, in microseconds from its start.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Zoom {
    start: Option<i64>,
    end: Option<i64>,
}

impl Zoom {
    pub fn read(params: &Params) -> Result<Self, Problem> {
        let micros = |text: &str| {
            let seconds: f64 = text
                .parse()
                .ok()
                .filter(|seconds| (0.0..1e9).contains(seconds))?;
            Some((seconds * 1e6) as i64)
        };
        let read = |key| params.read(key, "seconds from the beginning", micros);
        Ok(Self {
            start: read("start")?,
            end: read("end")?,
        })
    }
}

/// Points at even steps, each standing for a whole number of ticks.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Axis {
    start_us: i64,
    step_us: i64,
    points: usize,
    ticks_per_point: i64,
}

impl Axis {
    pub fn new(length_us: i64, tick_us: i64, zoom: Zoom) -> Self {
        let last = zoom.end.unwrap_or(length_us).min(length_us) / tick_us;
        let first = (zoom.start.unwrap_or(0) / tick_us).min(last);
        let ticks_per_point = (last - first) / MOST_POINTS + 1;
        let points = ((last - first) / ticks_per_point + 1) as usize;
        Self {
            start_us: first * tick_us,
            step_us: ticks_per_point * tick_us,
            points,
            ticks_per_point,
        }
    }

    fn series(self) -> Series {
        Series {
            axis: self,
            values: vec![None; self.points],
        }
    }

    /// The longest delay at each point, and the packets lost there.
    pub fn link(self, trace: &Trace) -> (Series, Series) {
        let (mut delays, mut lost) = (self.series(), self.series());
        // A row holds until the next, so a point between two rows is no gap.
        let held =
            (0..self.points as i64).map(|point| Micros::new(self.start_us + point * self.step_us));
        for (time, delay) in held
            .map(|time| (time, trace.fate_at(time)))
            .chain(trace.rows())
        {
            if let Some(delay) = delay {
                delays.put(time.get(), delay.ms(), f64::max);
            }
        }
        for (time, delay) in trace.rows() {
            lost.count(time.get(), delay.is_none());
        }
        (delays, lost)
    }
}

/// `null` where nothing happened.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub(super) struct Series {
    #[serde(skip)]
    axis: Axis,
    values: Vec<Option<f64>>,
}

impl Series {
    pub fn put(&mut self, time_us: i64, value: f64, merge: fn(f64, f64) -> f64) {
        let point = time_us
            .saturating_sub(self.axis.start_us)
            .div_euclid(self.axis.step_us);
        if let Some(slot) = usize::try_from(point)
            .ok()
            .and_then(|point| self.values.get_mut(point))
        {
            *slot = Some(slot.map_or(value, |held| merge(held, value)));
        }
    }

    pub fn count(&mut self, time_us: i64, happened: bool) {
        self.put(time_us, f64::from(u8::from(happened)), |sum, more| {
            sum + more
        });
    }
}

/// What a throttle saw and did. Where ticks share a point, it has the lowest signal, the highest
/// of the other values, and all of their starved commands.
#[derive(Debug, Serialize)]
pub(super) struct Timeline {
    pub signal_ms: Series,
    pub window_ms: Series,
    pub target_ms: Series,
    pub offset_ms: Series,
    pub starved: Series,
    #[serde(skip)]
    last_offset_ms: Option<f64>,
}

impl Timeline {
    pub fn new(axis: Axis) -> Self {
        Self {
            signal_ms: axis.series(),
            window_ms: axis.series(),
            target_ms: axis.series(),
            offset_ms: axis.series(),
            starved: axis.series(),
            last_offset_ms: None,
        }
    }

    pub fn decided(
        &mut self,
        time_us: i64,
        signal: Micros,
        window: Option<Micros>,
        target_ms: f64,
    ) {
        self.signal_ms.put(time_us, signal.ms(), f64::min);
        self.target_ms.put(time_us, target_ms, f64::max);
        if let Some(window) = window {
            self.window_ms.put(time_us, window.ms(), f64::max);
        }
    }
}

impl Observer for Timeline {
    fn packet(&mut self, _: Micros, offset: Offset, _: Option<Micros>) {
        self.last_offset_ms = Some(offset.ms());
    }

    fn tick(&mut self, time: Micros, decision: &Decision) {
        self.decided(
            time.get(),
            decision.signal,
            decision.window,
            decision.target.ms(),
        );
    }

    fn command(&mut self, due: Micros, fate: Fate) {
        self.starved
            .count(due.get(), !matches!(fate, Fate::OnTime { .. }));
        // On ticks and not on frames, which are further apart and would leave gaps.
        if let Some(offset) = self.last_offset_ms {
            self.offset_ms.put(due.get(), offset, f64::max);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_packet_in_an_hour_still_shows() {
        let delay = |row| Micros::millis(if row == 123_456 { 300 } else { 20 });
        let trace =
            Trace::from_rows((0..360_000).map(|row| (Micros::millis(row * 10), Some(delay(row)))))
                .unwrap();
        let (delays, _) = Axis::new(trace.end().get(), 16_000, Zoom::default()).link(&trace);
        assert!(delays.values.len() <= MOST_POINTS as usize);
        assert_eq!(
            delays
                .values
                .iter()
                .filter(|delay| **delay == Some(300.0))
                .count(),
            1
        );
        assert!(delays.values.iter().all(Option::is_some));
    }

    #[test]
    fn a_zoom_past_the_end_or_backwards_leaves_one_point() {
        for (start, end) in [(99_000_000, None), (5_000_000, Some(0))] {
            assert_eq!(
                Axis::new(
                    10_000_000,
                    16_000,
                    Zoom {
                        start: Some(start),
                        end
                    }
                )
                .points,
                1
            );
        }
    }
}
