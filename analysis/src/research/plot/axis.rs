//! A linear or logarithmic axis.

use std::ops::Range;

use slackline_throttle::Micros;

#[derive(Debug, Clone)]
pub struct Axis {
    pub(super) label: &'static str,
    range: Range<f64>,
    is_log: bool,
}

impl Axis {
    /// An empty range is widened, since nothing could be placed on it.
    pub fn linear(label: &'static str, range: Range<f64>) -> Self {
        let range = match range.end - range.start {
            1e-6..f64::INFINITY => range,
            _ if range.start.is_finite() => range.start..range.start + 1.0,
            _ => 0.0..1.0,
        };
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

    pub(super) fn holds(&self, value: f64) -> bool {
        (self.range.start..=self.range.end).contains(&value)
    }

    /// How far along the axis `value` lies, from 0 to 1.
    pub(super) fn share(&self, value: f64) -> f64 {
        let scale = |it: f64| if self.is_log { it.max(1e-9).ln() } else { it };
        let (start, end) = (scale(self.range.start), scale(self.range.end));
        ((scale(value) - start) / (end - start)).clamp(0.0, 1.0)
    }

    /// About `max` round values, or fewer.
    pub(super) fn ticks(&self, max: f64) -> Vec<f64> {
        let round = |firsts: &'static [f64]| {
            (-6..15).flat_map(move |power| firsts.iter().map(move |it| it * 10f64.powi(power)))
        };
        let held = |firsts| Vec::from_iter(round(firsts).filter(|tick| self.holds(*tick)));
        let (Range { start, end }, fine) = (self.range.clone(), &[1.0, 2.0, 5.0]);
        if self.is_log {
            let is_crowded = held(fine).len() as f64 > max;
            return held(if is_crowded { &[1.0] } else { fine });
        }
        let step = round(fine).find(|step| step * max >= end - start);
        let step = step.unwrap_or(end - start);
        let multiples = (start / step).ceil() as i64..=(end / step).floor() as i64;
        // Rounding takes out the noise of binary fractions, which would show in the labels.
        multiples
            .map(|it| (it as f64 * step * 1e6).round() / 1e6)
            .collect()
    }
}
