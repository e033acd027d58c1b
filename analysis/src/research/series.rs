//! Values over time, thinned to what a chart can show without hiding a spike.

use std::ops::Range;

use serde::Serialize;
use slackline_replay::Trace;
use slackline_throttle::Micros;

/// Points at even steps, each standing for a whole number of ticks.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct TimeAxis {
    start_us: i64,
    step_us: i64,
    points: usize,
    ticks_per_point: i64,
}

impl TimeAxis {
    /// From one to `max_points` points, which cover `span` with both of its ends.
    pub fn new(span: &Range<Micros>, tick: Micros, max_points: i64) -> Self {
        let last = span.end.get() / tick.get();
        let first = (span.start.get() / tick.get()).min(last);
        let ticks_per_point = (last - first) / max_points + 1;
        Self {
            start_us: first * tick.get(),
            step_us: ticks_per_point * tick.get(),
            points: ((last - first) / ticks_per_point + 1) as usize,
            ticks_per_point,
        }
    }

    /// An empty series.
    pub fn series(self) -> Series {
        let points = vec![None; self.points];
        Series { axis: self, points }
    }

    fn times(self) -> impl Iterator<Item = Micros> {
        (0..self.points as i64).map(move |at| Micros::new(self.start_us + at * self.step_us))
    }

    /// A link's delays in milliseconds, and its packets as 1 if lost and 0 if not.
    pub fn link(self, trace: &Trace) -> (Series, Series) {
        let (mut delays, mut lost) = (self.series(), self.series());
        // A row holds until the next, so a point between two rows is no gap.
        let held = self.times().map(|time| (time, trace.fate_at(time)));
        for (time, delay) in held.chain(trace.rows()) {
            if let Some(delay) = delay {
                delays.add(time, delay.ms());
            }
        }
        for (time, delay) in trace.rows() {
            lost.add(time, f64::from(delay.is_none()));
        }
        (delays, lost)
    }
}

/// The values that fell on one point of a series.
#[derive(Clone, Copy, Debug)]
pub struct Bin {
    /// The lowest.
    pub min: f64,
    /// The highest.
    pub max: f64,
    /// Their sum.
    pub sum: f64,
}

/// A [`Bin`] for each point of a [`TimeAxis`].
#[derive(Debug)]
pub struct Series {
    axis: TimeAxis,
    points: Vec<Option<Bin>>,
}

impl Series {
    /// A time outside the axis is ignored.
    pub fn add(&mut self, time: Micros, value: f64) {
        let since_start = time.get().saturating_sub(self.axis.start_us);
        let at = usize::try_from(since_start.div_euclid(self.axis.step_us));
        if let Some(point) = at.ok().and_then(|at| self.points.get_mut(at)) {
            *point = Some(Bin {
                min: point.map_or(value, |bin| bin.min.min(value)),
                max: point.map_or(value, |bin| bin.max.max(value)),
                sum: point.map_or(value, |bin| bin.sum + value),
            });
        }
    }

    /// One figure for each point; `None` where nothing happened.
    pub fn values(&self, figure: fn(Bin) -> f64) -> Vec<Option<f64>> {
        self.points.iter().map(|point| point.map(figure)).collect()
    }

    fn by_second(&self) -> impl Iterator<Item = (f64, Bin)> {
        let points = self.axis.times().zip(&self.points);
        points.filter_map(|(time, bin)| Some((time.ms() / 1e3, (*bin)?)))
    }

    /// A line through both extremes of each point, against seconds.
    pub(super) fn line(&self) -> Vec<(f64, f64)> {
        let extremes = |(time, bin): (f64, Bin)| [(time, bin.min), (time, bin.max)];
        let mut line: Vec<_> = self.by_second().flat_map(extremes).collect();
        line.dedup();
        line
    }

    /// The seconds at which something was counted.
    pub(super) fn events(&self) -> Vec<f64> {
        let counted = self.by_second().filter(|(_, bin)| bin.sum > 0.0);
        counted.map(|(time, _)| time).collect()
    }
}
