//! Numbers of records, by kind.

use std::ops::{Add, Sub};

use slackline_rows::{Record, frame::Header};

/// Interval rows are counted apart from other records, since they are what users count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RecordCount {
    pub(crate) intervals: u64,
    pub(crate) others: u64,
}

impl RecordCount {
    pub(crate) fn new(intervals: u64, others: u64) -> Self {
        Self { intervals, others }
    }

    pub(crate) fn one(record: &Record) -> Self {
        let is_interval = matches!(record, Record::Window(_));
        Self::new(is_interval.into(), (!is_interval).into())
    }

    pub(super) fn of(header: &Header) -> Self {
        Self::new(header.windows.into(), header.others.into())
    }

    pub(crate) fn total(self) -> u64 {
        self.intervals + self.others
    }
}

impl Add for RecordCount {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.intervals + other.intervals, self.others + other.others)
    }
}

/// Stops at zero.
impl Sub for RecordCount {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(
            self.intervals.saturating_sub(other.intervals),
            self.others.saturating_sub(other.others),
        )
    }
}

impl std::iter::Sum for RecordCount {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}
