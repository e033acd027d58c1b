//! A run's tick-by-tick series, as the pages' charts take them.

use serde_json::{Value, json};
use slackline_analysis::research::{series::TimeAxis, timeline::Timeline};
use slackline_http::Problem;
use slackline_throttle::Micros;

use crate::query::Params;

/// Up to 40 s, every tick has a point of its own.
const MAX_POINTS: i64 = 2500;
/// No zoom shows fewer ticks than this.
const MIN_TICKS: i64 = 16;

/// The part of a run that the reader zoomed in on, from its start.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Zoom {
    start: Option<Micros>,
    end: Option<Micros>,
}

impl Zoom {
    pub fn read(params: &Params) -> Result<Self, Problem> {
        let parse = |text: &str| {
            let seconds: f64 = text.parse().ok().filter(|it| (0.0..1e9).contains(it))?;
            Some(Micros::new((seconds * 1e6) as i64))
        };
        let read = |key| params.read(key, "seconds from the beginning", parse);
        let (start, end) = (read("start")?, read("end")?);
        Ok(Self { start, end })
    }

    /// The axis for this part of a run of this `length`. A part that reaches past the end keeps its
    /// width and moves back.
    pub fn axis(self, length: Micros, tick: Micros) -> TimeAxis {
        let start = self.start.unwrap_or_default();
        let width = (self.end.unwrap_or(length) - start).max(tick * MIN_TICKS);
        let end = (start + width).min(length);
        TimeAxis::new(&((end - width).max(Micros::ZERO)..end), tick, MAX_POINTS)
    }
}

/// Where ticks share a point, it has the lowest signal, the highest of the other values, and all
/// of their starved commands. A point at which nothing happened is `null`.
pub(super) fn to_json(timeline: &Timeline) -> Value {
    json!({
        "signal_ms": timeline.signal.values(|bin| bin.min),
        "window_ms": timeline.window.values(|bin| bin.max),
        "target_ms": timeline.target.values(|bin| bin.max),
        "offset_ms": timeline.offset.values(|bin| bin.max),
        "starved": timeline.starved.values(|bin| bin.sum),
    })
}

#[cfg(test)]
mod tests {
    use slackline_replay::Trace;

    use super::*;

    const TICK: Micros = Micros::millis(16);

    #[test]
    fn one_slow_packet_in_an_hour_still_shows() {
        let delay = |row| Micros::millis(if row == 123_456 { 300 } else { 20 });
        let rows = (0..360_000).map(|row| (Micros::millis(row * 10), Some(delay(row))));
        let trace = Trace::from_rows(rows).unwrap();
        let (delays, _) = Zoom::default().axis(trace.end(), TICK).link(&trace);
        let delays = delays.values(|bin| bin.max);
        assert!(delays.len() <= MAX_POINTS as usize);
        assert_eq!(delays.iter().filter(|it| **it == Some(300.0)).count(), 1);
        assert!(delays.iter().all(Option::is_some));
    }

    #[test]
    fn a_zoom_past_the_end_keeps_its_width_and_none_is_a_point() {
        for (start, end, points) in [(9_600, 11_200, 101), (99_000, 99_001, 17), (5_000, 0, 17)] {
            let (start, end) = (Some(Micros::millis(start)), Some(Micros::millis(end)));
            let axis = Zoom { start, end }.axis(Micros::millis(10_000), TICK);
            assert_eq!(json!(axis)["points"], points);
        }
    }
}
