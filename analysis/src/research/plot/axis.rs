//! An axis whose scale is chosen at run time.

use std::ops::Range;

use plotters::coord::{
    ranged1d::{DefaultFormatting, KeyPointHint, Ranged},
    types::RangedCoordf64,
};
use slackline_throttle::Micros;

#[derive(Debug, Clone)]
pub struct Axis {
    pub label: &'static str,
    range: Range<f64>,
    is_log: bool,
}

impl Axis {
    /// An empty range is widened, since it would put every point nowhere.
    pub fn linear(label: &'static str, range: Range<f64>) -> Self {
        let is_sound = (range.end - range.start).is_finite() && range.end - range.start > 1e-6;
        let start = if range.start.is_finite() {
            range.start
        } else {
            0.0
        };
        let range = if is_sound { range } else { start..start + 1.0 };
        Self {
            label,
            range,
            is_log: false,
        }
    }

    pub fn log(label: &'static str, range: Range<f64>) -> Self {
        let start = range.start.max(1e-6);
        Self {
            label,
            range: start..range.end.max(2.0 * start),
            is_log: true,
        }
    }

    pub fn seconds(span: &Range<Micros>) -> Self {
        Self::linear("s", span.start.ms() / 1e3..span.end.ms() / 1e3)
    }

    pub fn holds(&self, value: f64) -> bool {
        (self.range.start..=self.range.end).contains(&value)
    }

    /// A tick's text, without the noise of binary fractions.
    pub fn text(value: &f64) -> String {
        let text = format!("{:.6}", value + 0.0);
        let text = text.trim_end_matches('0').trim_end_matches('.');
        if text == "-0" {
            "0".into()
        } else {
            text.into()
        }
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let scale = |value: f64| {
            if self.is_log {
                value.max(1e-9).ln()
            } else {
                value
            }
        };
        let (start, end) = (scale(self.range.start), scale(self.range.end));
        let share = ((scale(*value) - start) / (end - start)).clamp(0.0, 1.0);
        from + (f64::from(to - from) * share).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if !self.is_log {
            return RangedCoordf64::from(self.range.clone()).key_points(hint);
        }
        let ticks = |steps: &[f64]| -> Vec<f64> {
            let all =
                (-6..9).flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)));
            all.filter(|tick| self.holds(*tick)).collect()
        };
        let fine = ticks(&[1.0, 2.0, 5.0]);
        if fine.len() <= hint.max_num_points() {
            fine
        } else {
            ticks(&[1.0])
        }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}
