//! Requests that are known by their sequence numbers, so that a gap in the numbers is a loss.

use std::ops::Range;

use super::capture::Builder;
use crate::trace::{Row, TraceError};

/// The time of a row that is yet to be worked out.
const UNTIMED: i64 = i64::MIN;
const UNANSWERED: Row = Row {
    time: UNTIMED,
    delay: Row::LOST,
};
/// ICMP's sequence numbers have 16 bits.
const WRAP: i64 = 1 << 16;
/// A number this little behind the highest is a late reply; further behind, it has wrapped.
const LATE: i64 = 8_192;

/// A capture made of one or more runs of a measuring tool, each numbered afresh.
#[derive(Debug, Default)]
pub(super) struct Requests {
    pub capture: Builder,
    /// The row at which the current run starts.
    start: usize,
    /// The number of that run's first request, once it is known.
    pub first: Option<i64>,
    /// How many of its requests were answered.
    pub replies: usize,
}

impl Requests {
    /// How many requests the current run is known to have sent.
    pub fn sent(&self) -> usize {
        self.capture.rows.len() - self.start
    }

    /// Adds losses until the run has this many requests.
    pub fn grow(&mut self, sent: usize) -> Result<(), TraceError> {
        (self.sent()..sent).try_for_each(|_| UNANSWERED.push_onto(&mut self.capture.rows))
    }

    /// Records a request, which follows the last if it has no `number`. If this is its reply, it
    /// has a round trip and perhaps a time of arrival. Only the first reply counts.
    pub fn add(
        &mut self,
        number: Option<i64>,
        rtt_ms: Option<f64>,
        received_ms: Option<f64>,
    ) -> Result<(), TraceError> {
        let count = self.sent() as i64;
        let position = number.map_or(count, |number| {
            let first = self.first.get_or_insert(number);
            // Some systems count from 0 although their first line looks like Linux's.
            if count == 0 && number == 0 {
                *first = 0;
            }
            let ahead = number.wrapping_sub(*first).wrapping_sub(count);
            count + (ahead.wrapping_add(LATE)).rem_euclid(WRAP) - LATE
        });
        // A late reply to a request from before the excerpt began.
        let Ok(position) = usize::try_from(position) else {
            return Ok(());
        };
        self.grow(position + 1)?;
        let (capture, index) = (&mut self.capture, self.start + position);
        match rtt_ms {
            Some(_) if capture.rows[index].delay != Row::LOST => capture.duplicates += 1,
            Some(rtt_ms) => {
                let sent_ms = received_ms.map(|received| received - rtt_ms);
                let row = capture.row(sent_ms.unwrap_or(0.0), Some(rtt_ms))?;
                let time = sent_ms.map_or(UNTIMED, |_| row.time);
                capture.rows[index] = Row { time, ..row };
                self.replies += 1;
            }
            None => {}
        }
        Ok(())
    }

    /// Ends the run, and gives each of its rows a time: evenly between those that have one, or else
    /// `interval_ms` apart, after the run before. Returns whether the run had times of its own.
    pub fn end_run(&mut self, interval_ms: f64) -> bool {
        let start = std::mem::replace(&mut self.start, self.capture.rows.len());
        (self.first, self.replies) = (None, 0);
        let (before, rows) = self.capture.rows.split_at_mut(start);
        let is_timed = |row: &Row| row.time != UNTIMED;
        let ends = rows
            .iter()
            .position(is_timed)
            .zip(rows.iter().rposition(is_timed));
        let Some((first, last)) = ends.filter(|(first, last)| first < last) else {
            let step = interval_ms * 1e3;
            let origin = before.last().map_or(0.0, |row| row.time as f64 + step);
            for (index, row) in rows.iter_mut().enumerate() {
                row.time = (origin + index as f64 * step).round() as i64;
            }
            return false;
        };
        // Counts from the row `known`, at the pace between the rows `from` and `to`.
        let fill = |rows: &mut [Row], gap: Range<usize>, known: usize, [from, to]: [usize; 2]| {
            let step = (rows[to].time - rows[from].time) as f64 / (to - from) as f64;
            for index in gap {
                let distance = ((index as f64 - known as f64) * step) as i64;
                rows[index].time = { rows[known].time }.saturating_add(distance);
            }
        };
        fill(rows, 0..first, first, [first, last]);
        fill(rows, last + 1..rows.len(), last, [first, last]);
        let mut known = first;
        for index in first + 1..=last {
            if is_timed(&rows[index]) {
                fill(rows, known + 1..index, known, [known, index]);
                known = index;
            }
        }
        true
    }
}
