//! Which times a batch may hold, by the writer's clock.

use std::{collections::BTreeSet, time::UNIX_EPOCH};

const DAY_US: i64 = 86_400_000_000;
/// Allows for a clock in the wrong time zone. A row further ahead would long pass for the latest.
const FURTHEST_AHEAD_US: i64 = DAY_US;
/// Each day takes a partition, so a batch may hold only so many that are not of the last month.
pub(super) const MAX_OLD_DAYS: usize = 100;
const RECENT_US: i64 = 31 * DAY_US;

/// Matches, as a regular expression, the reasons of [`BadTime`], which may no longer hold later.
pub(super) const PASSING_REASONS: &str =
    "^(time_us is [0-9]+, over a day ahead|the batch has rows of over)";

/// Why a record that is otherwise sound is set aside.
#[derive(Debug, thiserror::Error)]
pub(super) enum BadTime {
    #[error(
        "time_us is {0}, over a day ahead; set the clock, and if it was the writer's, run \
         `slackline database reload`"
    )]
    Ahead(i64),
    #[error(
        "the batch has rows of over {MAX_OLD_DAYS} days before the last month; split it, or run \
         `slackline database reload`"
    )]
    TooManyDays,
}

/// The times of one batch.
pub(super) struct Times {
    now_us: i64,
    old_days: BTreeSet<i64>,
}

impl Default for Times {
    fn default() -> Self {
        Self {
            now_us: UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64,
            old_days: BTreeSet::new(),
        }
    }
}

impl Times {
    /// Admits a record's time. `needs_partition` says that its table has one for each day.
    pub fn admit(&mut self, time_us: i64, needs_partition: bool) -> Result<(), BadTime> {
        if time_us > self.now_us + FURTHEST_AHEAD_US {
            return Err(BadTime::Ahead(time_us));
        }
        if needs_partition && time_us < self.now_us - RECENT_US {
            let day = time_us / DAY_US;
            if self.old_days.len() == MAX_OLD_DAYS && !self.old_days.contains(&day) {
                return Err(BadTime::TooManyDays);
            }
            self.old_days.insert(day);
        }
        Ok(())
    }
}
