//! Which request a sequence number stands for. Numbers wrap, come late, repeat and start again.

use super::timing::{COARSE, SILENT, UNTIMED};
use crate::trace::Row;

/// ICMP's sequence numbers have 16 bits.
const WRAP: i64 = 1 << 16;
/// A number this near to the highest needs no other evidence to be next, or late.
const NEAR: i64 = 1_000;
/// No reply is overtaken by more requests than this.
const LATE: i64 = 8_192;
/// A run that starts again is noticed within this many requests, even if its first are lost.
const START: i64 = 10;

/// The numbering of one run of a tool.
#[derive(Debug, Default)]
pub(super) struct Sequence {
    /// The number of the run's first request, once it is known.
    pub first: Option<i64>,
    /// Whether a line announced the run. Another run would then have been announced too.
    pub is_announced: bool,
    /// The earliest and the latest of the run's rows that have a time.
    pub stamped: Option<(usize, usize)>,
}

/// A numbered line.
pub(super) struct Numbered {
    pub number: i64,
    /// Its delay and its time, either of which may be unknown.
    pub row: Row,
    /// The resolution of that time, in microseconds.
    pub resolution: f64,
}

/// Where a numbered line belongs.
pub(super) enum Place {
    /// At this index of the run's rows, which may be past their end.
    At(usize),
    /// The same, if the numbers went all the way round, which no stamp confirms.
    Wrapped(usize),
    /// This many requests before the first row: the run's first lines came out of order.
    Before(usize),
    /// In a new run, whose first request had this number.
    Restart(i64),
    /// Before the log begins, or nowhere that the line can prove.
    Nowhere,
}

impl Sequence {
    /// Places a line among the `rows` that the run has so far.
    pub fn place(&mut self, rows: &[Row], line: &Numbered) -> Place {
        let Numbered { number, row, .. } = *line;
        // Some systems count from 0 although their first line looks like Linux's.
        if self.first.is_none() || (rows.is_empty() && number == 0) {
            self.first = Some(number);
        }
        let first = self.first.unwrap_or(number);
        let last = rows.len() as i64 - 1;
        let origin = first.min(number).min(1);
        let is_start = number - origin <= START;
        let restart = Place::Restart(if is_start { origin } else { number });
        let ahead = match number - first - last {
            ahead @ 1.. => ahead,
            behind => behind.rem_euclid(WRAP),
        };
        let forward = |count: i64| (last + count) as usize;

        let by_clock = self.ahead_by_clock(rows, line);
        // An outage may outlast the numbers. Only the stamps tell how often they went round.
        if let Some(by_clock) = by_clock.filter(|&count| count > ahead.max(NEAR) / 2) {
            let count = ahead + ((by_clock - ahead + WRAP / 2) / WRAP).max(0) * WRAP;
            let fits = count > ahead && (count - by_clock).abs() < (by_clock / 50).min(2_000);
            // Numbers that go on without a gap mean a machine that slept.
            if (ahead > NEAR || (fits && ahead != 1)) && (self.is_announced || !is_start) {
                return Place::At(forward(count));
            }
        }
        if number - first > last || (1..=NEAR).contains(&ahead) {
            let is_too_soon = by_clock.is_some_and(|count| (0..ahead / 10).contains(&count));
            return match ahead > NEAR && is_too_soon {
                true => restart,
                false => Place::At(forward(ahead)),
            };
        }

        let behind = (WRAP - ahead) % WRAP;
        let at = usize::try_from(last - behind).ok();
        let is_nearer_start = number - origin <= behind;
        if self.is_earlier_request(rows, at, behind, is_nearer_start, line) {
            match at {
                Some(at) => Place::At(at),
                None if is_start && behind - last <= START && number < first => {
                    let count = (behind - last) as usize;
                    self.first = Some(number);
                    self.stamped = self.stamped.map(|(from, to)| (from + count, to + count));
                    Place::Before(count)
                }
                None => Place::Nowhere,
            }
        } else if row.delay >= SILENT {
            match row.delay == Row::LOST && number == origin {
                true => restart,
                false => Place::Nowhere,
            }
        } else if is_start
            || by_clock.is_some()
            || (is_nearer_start && behind < ahead && !self.is_announced)
        {
            restart
        } else {
            Place::Wrapped(forward(ahead))
        }
    }

    /// How many requests after the last row the stamps put this line.
    fn ahead_by_clock(&self, rows: &[Row], line: &Numbered) -> Option<i64> {
        let (from, to) = self.stamped.filter(|_| line.row.time != UNTIMED)?;
        let span = rows[to].time as f64 - rows[from].time as f64;
        let elapsed = line.row.time as f64 - rows[to].time as f64;
        let count = (elapsed / span * (to - from) as f64).clamp(-1e12, 1e12);
        (span > 2.0 * line.resolution).then(|| count as i64 - (rows.len() - 1 - to) as i64)
    }

    /// Whether a number that is `behind` the highest is about the request at `at`, and not about a
    /// new one with the same number.
    fn is_earlier_request(
        &self,
        rows: &[Row],
        at: Option<usize>,
        behind: i64,
        is_nearer_start: bool,
        line: &Numbered,
    ) -> bool {
        let Numbered { row, .. } = *line;
        let is_exact = row.time != UNTIMED && line.resolution < COARSE;
        let latest = self.stamped.filter(|_| is_exact).map(|(_, to)| rows[to]);
        let was_sent_before = latest.map(|latest| { row.time } <= { latest.time });
        let known = at.map(|at| rows[at]).filter(|known| known.delay != SILENT);
        match known {
            Some(known) if is_exact && known.time != UNTIMED => {
                let tolerance = 2e3 + line.resolution;
                (row.time.abs_diff(known.time) as f64) < tolerance
                    || (behind <= START && !is_nearer_start && self.is_announced)
            }
            Some(_) => behind <= NEAR && (!is_nearer_start || (self.is_announced && behind <= 3)),
            None => {
                // A reply that others overtook took longer than they did, by 2 ms each or more.
                let extra = i64::from(row.delay) - rows.last().map_or(0, |it| i64::from(it.delay));
                let is_slow = extra > 2_000 * behind;
                behind < LATE
                    && was_sent_before.unwrap_or(
                        row.delay >= SILENT || behind <= 3 || is_slow || !is_nearer_start,
                    )
            }
        }
    }
}
