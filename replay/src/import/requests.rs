//! One link's requests, from one or more runs of a measuring tool.

use std::collections::BTreeMap;

use slackline_throttle::Micros;

use super::{
    capture::{Builder, Capture, Format},
    losses,
    options::Measure,
    sequence::{Numbered, Place, Sequence},
    timeline::{Interval, Stamp, Timeline},
    timing::{SILENT, UNMEASURED, UNTIMED},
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
    /// How many lines have told of a request.
    lines: usize,
    run: Run,
    timeline: Timeline,
    /// How many replies have no usable time, by cause.
    unmeasured: BTreeMap<&'static str, usize>,
}

const TOO_SLOW: &str = "have a time of over 30 minutes, as when the clock steps forward";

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
    ) -> Result<(), ReadError> {
        self.lines += 1;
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
        let (time, is_new) = self.timeline.send_time(stamp, delay)?;
        let row = Row { time, delay };
        let at = match number {
            Some(number) => self.place(number.into(), row, interval)?,
            None => Some(self.rows().len()),
        };
        let Some(at) = at else {
            if delay < SILENT {
                let warning = "a late reply to a request from before the log begins is left out";
                self.capture.warn(warning);
            }
            return Ok(());
        };
        if at > self.rows().len() {
            losses::check(self.run.start + at + 1, self.lines)?;
        }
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
            resolution: self.timeline.resolution(),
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
            let is_steady = self.is_numbered();
            self.timeline
                .extend(&mut self.capture, start, false, interval);
            self.timeline
                .extend(&mut self.capture, end, is_steady, interval);
        }
        self.run = Run {
            start: end,
            ..Run::default()
        };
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
        let (end, mut capture) = (self.capture.rows.len(), self.capture);
        self.timeline.extend(&mut capture, end, false, interval);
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
        capture.read_as = format!("{read_as}, times from {}", self.timeline.sources());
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
