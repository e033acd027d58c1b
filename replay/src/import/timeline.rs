//! Puts a link's runs one after another in time, and keeps track of where their times came from.

use super::{
    capture::Builder,
    timing::{self, SILENT, Schedule, UNTIMED},
};
use crate::trace::{Row, TraceError};

const CLOCK_JUMP: &str = "the stamps jump where the order of the requests does not: the clock was \
                          set, or the machine slept. The jumps are taken out, with the round trips \
                          that were under way";

/// A time that a log gives for a request.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stamp {
    pub ms: f64,
    pub resolution_ms: f64,
    /// Whether it is the time of the reply. Otherwise it is that of the request.
    pub is_arrival: bool,
}

/// The time between requests, for where stamps do not give it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Interval {
    pub ms: f64,
    /// Completes "times from …". `None` if it is only the tool's default.
    pub source: Option<&'static str>,
}

#[derive(Debug, Default)]
pub(super) struct Timeline {
    /// Rows before this one have their final times.
    timed: usize,
    /// The last stamp, with the finest resolution of any.
    stamp: Option<Stamp>,
    /// What is added to the stamps to keep the runs in order, in microseconds.
    shift: Option<f64>,
    /// Where the times came from.
    sources: Vec<&'static str>,
}

impl Timeline {
    /// When the request left, and whether the stamp says more than the one before did.
    pub fn send_time(
        &mut self,
        stamp: Option<Stamp>,
        delay: i32,
    ) -> Result<(i64, bool), TraceError> {
        let Some(stamp) = stamp else {
            return Ok((UNTIMED, false));
        };
        let last = self.stamp.unwrap_or(stamp);
        let resolution_ms = stamp.resolution_ms.min(last.resolution_ms);
        let is_exact = stamp.is_arrival && resolution_ms * 1e3 < timing::COARSE;
        let is_new = is_exact || self.stamp.is_none() || stamp.ms != last.ms;
        self.stamp = Some(Stamp {
            resolution_ms,
            ..stamp
        });
        let time = Builder::default().row(stamp.ms, None)?.time;
        Ok(match stamp.is_arrival {
            true if delay < SILENT => (time - i64::from(delay), is_new),
            _ if is_new => (time, true),
            _ => (UNTIMED, false),
        })
    }

    /// The finest resolution of the stamps so far, in microseconds.
    pub fn resolution(&self) -> f64 {
        self.stamp.map_or(0.0, |stamp| stamp.resolution_ms * 1e3)
    }

    /// Times the rows before `end` that have no final time yet, as one run, and
    /// puts them after the others.
    pub fn extend(
        &mut self,
        capture: &mut Builder,
        end: usize,
        is_steady: bool,
        interval: Interval,
    ) {
        let range = self.timed..end;
        if range.is_empty() {
            return;
        }
        self.timed = range.end;
        let schedule = Schedule {
            interval: interval.ms * 1e3,
            resolution: self.resolution(),
            is_steady,
        };
        let found = timing::fill(&mut capture.rows[range.clone()], &schedule);
        let (before, rows) = capture.rows[..range.end].split_at_mut(range.start);
        let (end, start) = (before.last().map(|it| it.time as f64), rows[0].time as f64);
        let following = end.map_or(0.0, |end| end + found.pace) - start;
        let (mut shift, mut has_jump) = (following, found.jumps > 0);
        let ends_in_loss = before
            .last()
            .is_some_and(|it| matches!(it.delay, SILENT | Row::LOST));
        if found.is_stamped {
            let usual = self.shift.get_or_insert(following);
            let overlap = end.map_or(-1.0, |end| end - start - *usual);
            if overlap > schedule.resolution + 1e6 {
                (*usual, has_jump) = (following, true);
            } else if ends_in_loss && -overlap > 20.0 * found.pace {
                // Nothing was sent in the pause, and the lost request must not stand for all of it.
                *usual = following;
            } else if overlap < 0.0 {
                shift = *usual;
            }
        }
        (rows.iter_mut()).for_each(|row| row.time = (row.time as f64 + shift).round() as i64);

        let source = found.is_paced.then_some("stamps").or(interval.source);
        if source.is_none() {
            capture.warn(format!(
                "the log has no times, so requests are taken to be {} s apart; if they were not, \
                 pass --interval MS",
                interval.ms / 1e3
            ));
        }
        let source = source.unwrap_or("the tool's default interval");
        if !self.sources.contains(&source) {
            self.sources.push(source);
        }
        if has_jump {
            capture.warn(CLOCK_JUMP);
        }
        if found.is_batched {
            capture.warn(
                "many lines share almost one stamp, as behind a buffered pipe; the requests are \
                 spaced evenly between the stamps that can be right",
            );
        }
    }

    /// Completes "times from …".
    pub fn sources(&self) -> String {
        self.sources.join(" and ")
    }
}
