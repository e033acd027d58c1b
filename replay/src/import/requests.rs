//! One link's requests, from one or more runs of a measuring tool.

use std::{collections::BTreeMap, ops::Range};

use slackline_throttle::Micros;

use super::{
    capture::{Builder, Capture, Format},
    options::Measure,
    sequence::{Numbered, Place, Sequence},
    timing::{self, SILENT, Schedule, UNMEASURED, UNTIMED},
};
use crate::{
    ReadError,
    trace::{MAX_DELAY, MAX_ROWS, Row, TraceError},
};

/// What a line says of a request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// It was answered in this many milliseconds.
    Reply(f64),
    /// It was answered in less than this many, as in `time<1ms`.
    Below(f64),
    /// It was answered, but has no usable time. The text completes "the replies …".
    Unmeasured(&'static str),
    /// It was answered once more.
    Duplicate,
    /// It has no answer so far.
    Waiting,
    /// It was given up.
    Lost,
}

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

/// The counts of the run that is being read.
#[derive(Debug, Default)]
struct Run {
    /// Its first row.
    start: usize,
    replies: usize,
    sequence: Sequence,
}

/// Collects requests, so that a gap in their numbers is a loss and each has a time.
#[derive(Debug, Default)]
pub(super) struct Requests {
    pub capture: Builder,
    run: Run,
    /// Rows before this one have their final times.
    timed: usize,
    /// The last stamp, with the finest resolution of any.
    stamp: Option<Stamp>,
    /// What is added to the stamps to keep the runs in order, in microseconds.
    shift: Option<f64>,
    /// Where the times came from.
    sources: Vec<&'static str>,
    /// How many replies have no usable time, by cause.
    unmeasured: BTreeMap<&'static str, usize>,
}

const TOO_SLOW: &str = "have a time of over 30 minutes, as when the clock steps forward";
const CLOCK_JUMP: &str = "the stamps jump where the order of the requests does not: the clock was \
                          set, or the machine slept. The jumps are taken out, with the round trips \
                          that were under way";

impl Requests {
    /// The current run's rows: one for each request that it is known to have sent.
    pub fn rows(&self) -> &[Row] {
        &self.capture.rows[self.run.start..]
    }

    /// How many of them were answered.
    pub fn replies(&self) -> usize {
        self.run.replies
    }

    /// Whether the current run's requests have numbers.
    pub fn is_numbered(&self) -> bool {
        self.run.sequence.first.is_some()
    }

    /// Whether any request of any run was answered.
    pub fn has_replies(&self) -> bool {
        let mut delays = self.capture.rows.iter().map(|row| row.delay);
        delays.any(|delay| !matches!(delay, SILENT | Row::LOST))
    }

    /// Whether stamps give the current run's pace.
    pub fn is_stamped(&self) -> bool {
        self.run
            .sequence
            .stamped
            .is_some_and(|(from, to)| from < to)
    }

    /// Whether a line announced the current run.
    pub fn is_announced(&self) -> bool {
        self.run.sequence.is_announced
    }

    /// Ends the run, as a line announces the next, which counts from `first`.
    pub fn announce(&mut self, first: Option<i64>, interval: Interval) {
        self.end_run(interval);
        self.run.sequence = Sequence {
            first,
            is_announced: true,
            stamped: None,
        };
    }

    /// Adds unanswered requests until the run has `sent`.
    pub fn grow(&mut self, sent: usize) -> Result<(), TraceError> {
        if sent > MAX_ROWS {
            return Err(TraceError::TooManyRows);
        }
        (self.rows().len()..sent)
            .try_for_each(|_| untimed(SILENT).push_onto(&mut self.capture.rows))
    }

    /// Puts a row with this `delay` and no time before each of these rows of the run, whose
    /// indices are in order.
    pub fn insert(&mut self, indices: &[usize], delay: i32) -> Result<(), TraceError> {
        let mut end = self.rows().len();
        self.grow(end + indices.len())?;
        let rows = &mut self.capture.rows[self.run.start..];
        for (earlier, &index) in indices.iter().enumerate().rev() {
            let index = index.min(end);
            rows.copy_within(index..end, index + earlier + 1);
            rows[index + earlier] = untimed(delay);
            end = index;
        }
        Ok(())
    }

    /// Takes the run's requests that have no line to have been answered, for this reason.
    pub fn excuse_silence(&mut self, cause: &'static str) {
        let rows = self.capture.rows[self.run.start..].iter_mut();
        for row in rows.filter(|row| row.delay == SILENT) {
            row.delay = UNMEASURED;
            *self.unmeasured.entry(cause).or_default() += 1;
        }
    }

    /// Records what a line says. A request without a `number` follows the last. Only the first
    /// reply to a request counts.
    pub fn add(
        &mut self,
        number: Option<u32>,
        fate: Fate,
        stamp: Option<Stamp>,
        interval: Interval,
    ) -> Result<(), TraceError> {
        let fate = match fate {
            Fate::Reply(ms) if ms > MAX_DELAY.ms() => Fate::Unmeasured(TOO_SLOW),
            fate => fate,
        };
        let delay = match fate {
            Fate::Reply(ms) => micros(ms)?,
            Fate::Below(ms) => {
                let warning = format!("a time under {ms} ms is read as {} ms", ms / 2.0);
                self.capture.warn(warning);
                micros(ms / 2.0)?
            }
            Fate::Unmeasured(cause) => {
                *self.unmeasured.entry(cause).or_default() += 1;
                UNMEASURED
            }
            Fate::Duplicate => {
                self.capture.duplicates += 1;
                return Ok(());
            }
            Fate::Waiting => SILENT,
            Fate::Lost => Row::LOST,
        };
        // A numbered loss is reported long after its request left.
        let stamp = stamp.filter(|it| delay < SILENT || number.is_none() || !it.is_arrival);
        let (time, is_new) = self.send_time(stamp, delay)?;
        let row = Row { time, delay };
        let at = match number {
            Some(number) => self.place(number.into(), row, interval)?,
            None => Some(self.rows().len()),
        };
        let Some(at) = at else {
            return Ok(());
        };
        self.grow(at + 1)?;
        let known = &mut self.capture.rows[self.run.start + at];
        if known.delay < SILENT || known.delay == UNMEASURED {
            self.capture.duplicates += u64::from(delay < SILENT);
        } else if delay != SILENT {
            known.delay = delay;
            self.run.replies += usize::from(delay != Row::LOST);
            if is_new {
                known.time = time;
                let (from, to) = self.run.sequence.stamped.unwrap_or((at, at));
                self.run.sequence.stamped = Some((from.min(at), to.max(at)));
            }
        }
        Ok(())
    }

    /// When the request left, and whether the stamp says more than the one before did.
    fn send_time(&mut self, stamp: Option<Stamp>, delay: i32) -> Result<(i64, bool), TraceError> {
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
        let time = self.capture.row(stamp.ms, None)?.time;
        Ok(match stamp.is_arrival {
            true if delay < SILENT => (time - i64::from(delay), is_new),
            _ if is_new => (time, true),
            _ => (UNTIMED, false),
        })
    }

    fn resolution(&self) -> f64 {
        self.stamp.map_or(0.0, |stamp| stamp.resolution_ms * 1e3)
    }

    /// The index in the run for a numbered line, which may start a new run.
    fn place(
        &mut self,
        number: i64,
        row: Row,
        interval: Interval,
    ) -> Result<Option<usize>, TraceError> {
        let line = Numbered {
            number,
            row,
            resolution: self.resolution(),
        };
        let rows = &self.capture.rows[self.run.start..];
        Ok(Some(match self.run.sequence.place(rows, &line) {
            Place::At(at) => at,
            Place::Nowhere => return Ok(None),
            Place::Before(count) => {
                self.insert(&vec![0; count], SILENT)?;
                0
            }
            Place::Wrapped(at) => {
                self.capture.warn(
                    "the sequence jumps back, which is read as an outage in which it wrapped; \
                     stamps, as from `ping -D`, would settle it",
                );
                at
            }
            Place::Restart(first) => {
                let warning = "the sequence starts again, which is read as a new run of the tool";
                self.capture.warn(warning);
                self.end_run(interval);
                self.run.sequence.first = Some(first);
                (number - first) as usize
            }
        }))
    }

    /// Ends the run, and gives its rows their times.
    pub fn end_run(&mut self, interval: Interval) {
        let (start, end) = (self.run.start, self.capture.rows.len());
        // Runs of one request come from a loop. They are timed together, once the loop is over.
        if end - start > 1 {
            self.time(self.timed..start, false, interval);
            self.time(start..end, self.is_numbered(), interval);
        }
        self.run = Run {
            start: end,
            ..Run::default()
        };
    }

    /// Times these rows, and puts them after those before.
    fn time(&mut self, range: Range<usize>, is_steady: bool, interval: Interval) {
        if range.is_empty() {
            return;
        }
        self.timed = range.end;
        let schedule = Schedule {
            interval: interval.ms * 1e3,
            resolution: self.resolution(),
            is_steady,
        };
        let found = timing::fill(&mut self.capture.rows[range.clone()], &schedule);
        let (before, rows) = self.capture.rows[..range.end].split_at_mut(range.start);
        let (end, start) = (before.last().map(|it| it.time as f64), rows[0].time as f64);
        let following = end.map_or(0.0, |end| end + found.pace) - start;
        let (mut shift, mut has_jump) = (following, found.jumps > 0);
        if found.is_stamped {
            let usual = self.shift.get_or_insert(following);
            let overlap = end.map_or(-1.0, |end| end - start - *usual);
            if overlap > schedule.resolution + 1e6 {
                (*usual, has_jump) = (following, true);
            } else if overlap < 0.0 {
                shift = *usual;
            }
        }
        (rows.iter_mut()).for_each(|row| row.time = (row.time as f64 + shift).round() as i64);

        let source = found.is_paced.then_some("stamps").or(interval.source);
        if source.is_none() {
            self.capture.warn(format!(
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
            self.capture.warn(CLOCK_JUMP);
        }
        if found.is_batched {
            self.capture.warn(
                "many lines share almost one stamp, as behind a buffered pipe; the requests are \
                 spaced evenly between the stamps that can be right",
            );
        }
    }

    /// Ends the last run. `read_as` says which fields were read.
    pub fn finish(
        mut self,
        interval: Interval,
        format: Format,
        measure: Measure,
        read_as: &str,
    ) -> Result<Capture, ReadError> {
        self.end_run(interval);
        self.time(self.timed..self.capture.rows.len(), false, interval);
        let mut capture = self.capture;
        capture.rows.retain(|row| row.delay != UNMEASURED);
        let silent = capture.rows.iter_mut().filter(|row| row.delay == SILENT);
        silent.for_each(|row| row.delay = Row::LOST);
        let delays = || capture.rows.iter().filter_map(|row| row.fate());
        let extremes = [delays().min(), delays().max()];
        for (cause, count) in self.unmeasured {
            let problem = format!("{count} of the replies {cause}");
            if extremes[0].is_none() {
                let end = "They are not lost, but no reply has a time to replay";
                return Err(ReadError::new(format!("{problem}. {end}")));
            }
            capture.warn(format!("{problem}. They are left out, and are not lost"));
        }
        for delay in extremes.into_iter().flatten() {
            capture.row(0.0, Some(delay.ms()))?;
        }
        if let count @ 1.. = capture.duplicates {
            let warning = format!("{count} duplicate replies are left out; only the first counts");
            capture.warn(warning);
        }
        let mut capture = capture.finish(format, measure)?;
        capture.read_as = format!("{read_as}, times from {}", self.sources.join(" and "));
        Ok(capture)
    }
}

fn untimed(delay: i32) -> Row {
    let time = UNTIMED;
    Row { time, delay }
}

fn micros(ms: f64) -> Result<i32, TraceError> {
    let is_sound = (0.0..=MAX_DELAY.ms()).contains(&ms);
    (is_sound.then(|| Micros::from_ms(ms).get() as i32)).ok_or(TraceError::Delay(ms))
}
