//! Packets that are known by their sequence numbers, so that a gap in the numbers is a loss.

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

/// One run of a measuring tool, whose rows are the last in a [`Builder`].
#[derive(Debug)]
pub(super) struct Run {
    start: usize,
    /// The number of the first request, once it is known.
    first: Option<i64>,
    pub(super) replies: usize,
}

impl Run {
    pub(super) fn new(capture: &Builder, first: Option<i64>) -> Self {
        Self {
            start: capture.rows.len(),
            first,
            replies: 0,
        }
    }

    /// How many requests the run is known to have sent.
    pub(super) fn len(&self, capture: &Builder) -> usize {
        capture.rows.len() - self.start
    }

    /// Adds losses until the run has this many requests.
    pub(super) fn grow(&self, capture: &mut Builder, sent: usize) -> Result<(), TraceError> {
        (self.len(capture)..sent).try_for_each(|_| UNANSWERED.push_onto(&mut capture.rows))
    }

    /// Notes a request, with its reply if this is one. Only the first reply counts. A request
    /// without a number follows the last.
    pub(super) fn note(
        &mut self,
        capture: &mut Builder,
        number: Option<i64>,
        reply: Option<(Option<f64>, f64)>,
    ) -> Result<(), TraceError> {
        let count = self.len(capture) as i64;
        let place = number.map_or(count, |number| {
            let first = self.first.get_or_insert(number);
            // Some systems count from 0 although their first line looks like Linux's.
            if count == 0 && number == 0 {
                *first = 0;
            }
            let ahead = number.wrapping_sub(*first).wrapping_sub(count);
            count + (ahead.wrapping_add(LATE)).rem_euclid(WRAP) - LATE
        });
        // A late reply to a request from before the excerpt began.
        let Ok(place) = usize::try_from(place) else {
            return Ok(());
        };
        self.grow(capture, place + 1)?;
        let index = self.start + place;
        match reply {
            Some(_) if capture.rows[index].delay != Row::LOST => capture.duplicates += 1,
            Some((received_ms, rtt_ms)) => {
                let sent_ms = received_ms.map(|received| received - rtt_ms);
                let row = capture.row(sent_ms.unwrap_or(0.0), Some(rtt_ms))?;
                let time = if sent_ms.is_some() { row.time } else { UNTIMED };
                capture.rows[index] = Row { time, ..row };
                self.replies += 1;
            }
            None => {}
        }
        Ok(())
    }

    /// Times every row: evenly between those that have a time, or else `interval_ms` apart, after
    /// the run before. Returns whether the run had times of its own.
    pub(super) fn close(&self, capture: &mut Builder, interval_ms: f64) -> bool {
        let (before, rows) = capture.rows.split_at_mut(self.start);
        let is_timed = |row: &Row| row.time != UNTIMED;
        let ends = rows
            .iter()
            .position(is_timed)
            .zip(rows.iter().rposition(is_timed));
        let Some((first, last)) = ends.filter(|(first, last)| first < last) else {
            let step = interval_ms * 1e3;
            let origin = before.last().map_or(0.0, |row| row.time as f64 + step);
            let times = (0..).map(|index| (origin + f64::from(index) * step).round() as i64);
            rows.iter_mut()
                .zip(times)
                .for_each(|(row, time)| row.time = time);
            return false;
        };
        let slope = |rows: &[Row], from: usize, to: usize| {
            (rows[to].time - rows[from].time) as f64 / (to - from) as f64
        };
        let fill = |rows: &mut [Row], gap: std::ops::Range<usize>, known: usize, step: f64| {
            for index in gap {
                let distance = ((index as f64 - known as f64) * step) as i64;
                rows[index].time = { rows[known].time }.saturating_add(distance);
            }
        };
        let (mean_step, count) = (slope(rows, first, last), rows.len());
        fill(rows, 0..first, first, mean_step);
        fill(rows, last + 1..count, last, mean_step);
        let mut known = first;
        for index in first + 1..=last {
            if is_timed(&rows[index]) {
                let step = slope(rows, known, index);
                fill(rows, known + 1..index, known, step);
                known = index;
            }
        }
        true
    }
}
