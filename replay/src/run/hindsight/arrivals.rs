//! When a command arrives, given the time at which the command clock reaches it.

use slackline_throttle::{Micros, Pacing};

use crate::{
    Trace,
    run::{error::RunError, settings::Settings},
};

/// The most frames, rows or commands that hindsight plans.
pub(super) const MAX_COUNT: usize = 2_000_000;
/// The delay of a lost packet. A time can be added to it without overflow.
const NEVER: i64 = i64::MAX / 4;

/// Hindsight counts in nanoseconds, so that rounding the slew limit gains it nothing.
pub(super) fn nanos(span: Micros) -> i64 {
    span.get() * 1000
}

/// The times from one frame to the next or, under deadline pacing, from one row to the next.
struct Stretch {
    last: i64,
    delay: i64,
    /// The earliest arrival among the packets that are sent once this stretch is over.
    next_arrival: i64,
}

pub(super) struct Arrivals {
    pacing: Pacing,
    /// The last one never ends.
    stretches: Vec<Stretch>,
}

impl Arrivals {
    pub fn new(trace: &Trace, settings: &Settings) -> Result<Self, RunError> {
        let sends: Vec<_> = match settings.pacing {
            Pacing::Frame => {
                let times = settings.frames.times(trace).take(MAX_COUNT + 1);
                times.map(|time| (time, trace.fate_at(time))).collect()
            }
            Pacing::Deadline => trace.rows().take(MAX_COUNT + 1).collect(),
        };
        if sends.len() > MAX_COUNT {
            return Err(RunError::TooLongForHindsight);
        }
        // A frame sends what came due up to its time, and a row holds from its time on.
        let row_starts = i64::from(settings.pacing == Pacing::Deadline);
        let (mut last, mut next_arrival) = (NEVER, NEVER);
        let mut stretches = Vec::with_capacity(sends.len() + 1);
        for (time, delay) in sends.into_iter().rev() {
            let delay = delay.map_or(NEVER, nanos);
            stretches.push(Stretch {
                last,
                delay,
                next_arrival,
            });
            last = nanos(time) - row_starts;
            next_arrival = next_arrival.min(nanos(time) + delay);
        }
        stretches.push(Stretch {
            last,
            delay: NEVER,
            next_arrival,
        });
        stretches.reverse();
        let pacing = settings.pacing;
        Ok(Self { pacing, stretches })
    }

    /// The last frame that brings a command to the server by `due`.
    pub fn last_frame_in_time(&self, due: i64) -> Option<i64> {
        let count = self.stretches.partition_point(|it| it.next_arrival <= due);
        self.stretches[..count].last().map(|stretch| stretch.last)
    }

    /// A reader for times from `time` on. Packets are at least `min_gap` apart.
    pub fn reader(&self, time: i64, min_gap: i64) -> Reader<'_> {
        let own = &self.stretches[self.stretches.partition_point(|it| it.last < time)..];
        Reader {
            pacing: self.pacing,
            min_gap,
            own,
            next: own,
        }
    }
}

/// Reads [`Arrivals`] at times that never fall, without a search.
pub(super) struct Reader<'a> {
    pacing: Pacing,
    min_gap: i64,
    /// The stretches from that of the command's own packet on, and from that of the next packet on.
    own: &'a [Stretch],
    next: &'a [Stretch],
}

#[inline]
fn seek<'a>(stretches: &mut &'a [Stretch], time: i64) -> &'a Stretch {
    while stretches[0].last < time {
        *stretches = &stretches[1..];
    }
    &stretches[0]
}

impl Reader<'_> {
    /// The first frame at or after `time`.
    pub fn frame_at(&mut self, time: i64) -> i64 {
        seek(&mut self.own, time).last
    }

    /// The best that can happen to a command which the clock reaches between `from` and `until`:
    /// its earliest arrival, and its shortest wait if it is in time for `due`.
    ///
    /// Under deadline pacing a later packet may bring the command first. When those leave is not
    /// known here, so they are taken to leave at the best time, and never to add to the wait.
    #[inline]
    pub fn best_case(&mut self, from: i64, until: i64, due: i64) -> (i64, i64) {
        let (mut earliest, mut latest) = (NEVER, 0);
        if self.pacing == Pacing::Deadline {
            let next = seek(&mut self.next, from + self.min_gap);
            earliest = next.next_arrival.min(from + self.min_gap + next.delay);
        }
        seek(&mut self.own, from);
        for stretch in self.own {
            if self.pacing == Pacing::Deadline {
                earliest = earliest.min(from + stretch.delay);
                latest = latest.max(until + stretch.delay);
            } else {
                earliest = earliest.min(stretch.next_arrival);
                if stretch.next_arrival <= due {
                    latest = stretch.next_arrival;
                }
            }
            if stretch.last >= until {
                break;
            }
        }
        (earliest, (due - latest).max(0))
    }
}
