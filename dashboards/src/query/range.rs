//! How a time range is cut into steps, and which roll-up serves them.

use serde::Serialize;

pub(crate) const MINUTE: i64 = 60;
pub(crate) const HOUR: i64 = 3600;
pub(crate) const DAY: i64 = 86_400;

/// About as many points as a chart has room for.
const MAX_STEPS: i64 = 180;
/// In seconds. A longer step is a whole number of days.
const ROUND_STEPS: [i64; 13] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200];

/// Where figures come from. Each serves up to about 360 of its buckets, so a page reads a bounded
/// number of rows however many windows are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grain {
    /// The windows themselves.
    Raw,
    Minute,
    Hour,
    Day,
}

impl Grain {
    /// The finest roll-up for a range of this many seconds.
    pub fn for_span(seconds: i64) -> Self {
        match seconds {
            _ if seconds <= 6 * HOUR => Self::Minute,
            _ if seconds <= 7 * DAY => Self::Hour,
            _ => Self::Day,
        }
    }

    /// Its name in `time_totals`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Raw => "raw",
            Self::Minute => "minute",
            Self::Hour => "hour",
            Self::Day => "day",
        }
    }

    pub fn seconds(self) -> i64 {
        match self {
            Self::Raw => 1,
            Self::Minute => MINUTE,
            Self::Hour => HOUR,
            Self::Day => DAY,
        }
    }
}

/// The time that a page's figures cover, in seconds since 1970: whole steps from `from` up to `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Range {
    pub from: i64,
    pub to: i64,
    pub step: i64,
    #[serde(skip)]
    pub grain: Grain,
}

impl Range {
    /// Widens `from..to` to whole steps, each at least `min_step` and a whole number of buckets.
    pub fn covering(from: i64, to: i64, grain: Grain, min_step: i64) -> Self {
        let min = min_step.max((to - from) / MAX_STEPS).max(grain.seconds());
        let up = |seconds: i64, step: i64| (seconds + step - 1).div_euclid(step) * step;
        let round = ROUND_STEPS.into_iter().find(|&step| step >= min);
        let step = round.unwrap_or(up(min, DAY));
        let from = from.div_euclid(step) * step;
        Self {
            from,
            to: up(to, step).max(from + step),
            step,
            grain,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_is_covered_by_few_steps_of_whole_buckets() {
        let from = 1_772_366_417;
        for span in (0..220).map(|power| 1.1_f64.powi(power) as i64) {
            let grain = Grain::for_span(span);
            let range = Range::covering(from, from + span, grain, 0);
            assert!(range.from <= from && from + span <= range.to, "{range:?}");
            assert!(
                from - range.from < range.step && range.to - (from + span) < range.step,
                "{range:?}"
            );
            assert_eq!(range.step % grain.seconds(), 0, "{range:?}");
            assert_eq!((range.from % range.step, range.to % range.step), (0, 0));
            assert!(
                (range.to - range.from) / range.step <= MAX_STEPS + 3,
                "{range:?}"
            );
        }
    }
}
