//! A series thinned to what a picture can show, without losing a peak.

use std::ops::Range;

use slackline_throttle::Micros;

use super::Point;

/// About one for each pixel.
const COLUMNS: usize = 900;

/// The lowest and the highest point in each column of a span of time.
pub struct Band {
    span: Range<Micros>,
    columns: Vec<Option<[Point; 2]>>,
}

impl Band {
    pub fn new(span: &Range<Micros>) -> Self {
        Self {
            span: span.clone(),
            columns: vec![None; COLUMNS],
        }
    }

    pub fn add(&mut self, time: Micros, value: f64) {
        if !(self.span.start..=self.span.end).contains(&time) {
            return;
        }
        let share = (time - self.span.start).ms() / (self.span.end - self.span.start).ms();
        let point = (time.ms() / 1e3, value);
        let column = &mut self.columns[((share * COLUMNS as f64) as usize).min(COLUMNS - 1)];
        let [low, high] = column.get_or_insert([point; 2]);
        if value < low.1 {
            *low = point;
        } else if value > high.1 {
            *high = point;
        }
    }

    /// In order of time, which is in seconds.
    pub fn points(&self) -> Vec<Point> {
        let in_order = |&[a, b]: &[Point; 2]| if a.0 <= b.0 { [a, b] } else { [b, a] };
        let mut points: Vec<_> = self.columns.iter().flatten().flat_map(in_order).collect();
        points.dedup();
        points
    }

    /// A time for each column that has a point.
    pub fn times(&self) -> Vec<f64> {
        self.columns
            .iter()
            .flatten()
            .map(|[low, _]| low.0)
            .collect()
    }
}
