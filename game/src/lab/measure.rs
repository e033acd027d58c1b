//! Statistics over the repeats of a test.

use serde::{Deserialize, Serialize};
use slackline_throttle::Micros;

use crate::arena::RUN_SPEED;

const MAX_BINS: f64 = 20.0;
/// What has not happened after this long counts as missed.
pub(super) const TIMEOUT: Micros = Micros::millis(5000);
/// The measures that split up the time of a press, in order. The last is for a drawn opponent.
pub(super) const PARTS: [&str; 6] = [
    "frame_ms",
    "uplink_ms",
    "buffer_ms",
    "tick_ms",
    "downlink_ms",
    "interpolation_ms",
];

/// What a measure is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Milliseconds.
    Ms,
    /// Millimetres.
    Mm,
    /// From 0 to 1.
    Share,
    /// Times a second.
    PerS,
    /// Times a repeat.
    Count,
}

impl Unit {
    fn of(name: &str) -> Self {
        let endings = [
            ("_ms", Self::Ms),
            ("_mm", Self::Mm),
            ("_share", Self::Share),
            ("_per_s", Self::PerS),
        ];
        let found = endings.iter().find(|(ending, _)| name.ends_with(ending));
        found.map_or(Self::Count, |&(_, unit)| unit)
    }
}

/// One quantity over a test's repeats. A missed repeat counts as the worst value, so that a policy
/// cannot look better by losing shots. The figures are `None` when too few repeats gave a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    /// Ends in its unit, as `total_ms` does.
    pub name: String,
    /// Its unit.
    pub unit: Unit,
    /// Repeats that gave a value.
    pub count: u32,
    /// Repeats in which the thing never happened, as when a shot was lost.
    pub missed: u32,
    /// The mean.
    pub mean: Option<f64>,
    /// The minimum.
    pub min: Option<f64>,
    /// The maximum.
    pub max: Option<f64>,
    /// The sample variance, over one less than the repeats.
    pub variance: Option<f64>,
    /// How the values are spread, without the missed repeats.
    pub histogram: Histogram,
}

/// Bin `i` counts the values from `from + i × width` up to, but not including, the next bin's start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    /// Where the first bin starts.
    pub from: f64,
    /// A power of two, so that edges are exact and two histograms line up.
    pub width: f64,
    /// At most 21 bins.
    pub counts: Vec<u32>,
}

impl Measure {
    pub(crate) fn new(name: String, repeats: &[Option<f64>]) -> Self {
        let given: Vec<f64> = repeats.iter().flatten().copied().collect();
        let worst = worst_value(&name).filter(|_| !given.is_empty());
        let values = Vec::from_iter(repeats.iter().filter_map(|value| value.or(worst)));
        let count = values.len() as f64;
        let mean = (count > 0.0).then(|| values.iter().sum::<f64>() / count);
        let squares = |mean: f64| values.iter().map(|x| (x - mean).powi(2)).sum::<f64>();
        Self {
            unit: Unit::of(&name),
            name,
            count: given.len() as u32,
            missed: (repeats.len() - given.len()) as u32,
            mean,
            min: values.iter().copied().reduce(f64::min),
            max: values.iter().copied().reduce(f64::max),
            variance: (mean.filter(|_| count > 1.0)).map(|mean| squares(mean) / (count - 1.0)),
            histogram: Histogram::new(&given),
        }
    }

    /// Whether players want this higher; they want all others lower.
    pub fn higher_is_better(&self) -> bool {
        self.name == "hit_share"
    }
}

/// What a missed repeat counts as: the whole wait, the distance run in it, or a lost duel. A part
/// of a press has no such value, since it is not known where the press was lost; and the other
/// measures do not wait for a press or a shot.
fn worst_value(name: &str) -> Option<f64> {
    match name {
        "depth_mm" | "server_depth_mm" => Some(f64::from(RUN_SPEED) * TIMEOUT.ms() / 1e3),
        "first_dies_first_share" | "both_die_share" => Some(1.0),
        _ => (Unit::of(name) == Unit::Ms && !PARTS.contains(&name)).then_some(TIMEOUT.ms()),
    }
}

impl Histogram {
    fn new(values: &[f64]) -> Self {
        let [min, max] =
            [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
        let mut width = 1.0 / 16.0;
        while width * MAX_BINS < max - min {
            width *= 2.0;
        }
        let first = (min / width).floor();
        let mut counts = Vec::new();
        for value in values {
            let bin = ((value / width).floor() - first) as usize;
            counts.resize(counts.len().max(bin + 1), 0);
            counts[bin] += 1;
        }
        Self {
            from: first * width,
            width,
            counts,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_of_a_part_are_those_of_the_values_that_came() {
        let mut repeats = [-20.0, 40.0, 40.0, 41.0, 49.0].map(Some).to_vec();
        repeats.push(None);
        let measure = Measure::new("uplink_ms".into(), &repeats);
        assert_eq!(
            (measure.unit, measure.count, measure.missed),
            (Unit::Ms, 5, 1)
        );
        // (2500 + 100 + 100 + 121 + 361) / 4
        assert_eq!(
            [measure.mean, measure.min, measure.max, measure.variance],
            [30.0, -20.0, 49.0, 795.5].map(Some)
        );
        let Histogram {
            from,
            width,
            counts,
        } = measure.histogram;
        assert_eq!((from, width, counts.len()), (-20.0, 4.0, 18));
        assert_eq!((counts[0], counts[15], counts[17]), (1, 3, 1));
    }

    #[test]
    fn losing_the_slow_shots_does_not_lower_the_mean() {
        let mean = |slow| Measure::new("total_ms".into(), &[Some(100.0), slow]).mean;
        assert_eq!([mean(Some(300.0)), mean(None)], [Some(200.0), Some(2550.0)]);
    }

    #[test]
    fn no_values_give_no_figures() {
        let measure = Measure::new("depth_mm".into(), &[None]);
        assert_eq!((measure.mean, measure.variance), (None, None));
        assert!(measure.histogram.counts.is_empty());
    }
}
