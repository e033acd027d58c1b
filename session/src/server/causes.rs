//! Why a command that came on time had to wait.
//!
//! A command waits for a frame, crosses the link, and is buffered for what is left of the offset:
//!
//! ```text
//! buffering = offset − wait − delay
//! ```
//!
//! The offset has to cover the longest wait and the longest delay, so a command with less of either
//! is buffered for the difference. With `frame` and `link` for those two peaks:
//!
//! ```text
//! buffering = (frame − wait) + (link − delay) + (offset − frame − link)
//!              the frames       the link         the policy's margin
//! ```
//!
//! A policy may hold less than both peaks. It is then charged only the margin that it states, and
//! the link gets what the frames leave, since every command waits for a frame and few meet a spike.

use slackline_rows::Counters;
use slackline_throttle::{ClientTime, Micros, Offset, Pacing, ServerTime, Timing};

use crate::{Header, Policies};

/// How long a long frame is remembered, under a policy with no window.
const FRAME_MEMORY: Micros = Micros::millis(1000);
/// A long delay is remembered at least this long, since a forecast stays wary after a spike.
const LINK_MEMORY: Micros = Micros::millis(5000);

/// One command's buffering by cause, in microseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Split {
    link: u32,
    frames: u32,
    margin: u32,
}

impl Split {
    pub fn add_to(self, counters: &mut Counters) {
        counters.buffering_link_us += u64::from(self.link);
        counters.buffering_frames_us += u64::from(self.frames);
        counters.buffering_margin_us += u64::from(self.margin);
    }
}

/// What is known of a packet that was the newest when it came.
pub(super) struct Sample<'a> {
    pub header: &'a Header,
    pub arrival: ServerTime,
    /// From the deadline of the oldest command not yet received until it left, or zero.
    pub wait: Micros,
    /// Whether no packet is missing just before it.
    pub follows_on: bool,
    /// Whether a stall of the server has spoiled its arrival time.
    pub in_hitch: bool,
}

/// The offset that a client's frames call for, and the offset that its link does.
pub(super) struct Causes {
    stated_margin: Micros,
    pacing: Pacing,
    peaks: Option<Peaks>,
}

struct Peaks {
    last_sent: ClientTime,
    last_arrival: ServerTime,
    frame: Peak,
    /// Like any delay, it includes the gap between the two clocks.
    link: Peak,
}

impl Causes {
    pub fn new(policies: &Policies) -> Self {
        let margin = policies.command.number("margin").unwrap_or(0.0);
        Self {
            stated_margin: Micros::from_ms(margin.max(0.0)),
            pacing: policies.pacing(),
            peaks: None,
        }
    }

    /// Takes the policies of `new`, and keeps what it has seen of the client.
    pub fn change_policies(&mut self, new: &Self) {
        (self.stated_margin, self.pacing) = (new.stated_margin, new.pacing);
    }

    /// Forgets the client's past, when it sets its clock in one step.
    pub fn resync(&mut self) {
        self.peaks = None;
    }

    /// Takes a packet. `window` is how far back the policy looks, if it has a window.
    pub fn packet(&mut self, sample: &Sample, window: Option<Micros>, timing: &Timing) {
        let (sent, now) = (sample.header.sent, sample.arrival);
        let delay = now - sent - Offset::ZERO;
        let peaks = self.peaks.get_or_insert(Peaks {
            last_sent: sent,
            last_arrival: now,
            frame: Peak::new(now, Micros::ZERO),
            link: Peak::new(now, delay),
        });
        let gap = sent - std::mem::replace(&mut peaks.last_sent, sent);
        let elapsed = now - std::mem::replace(&mut peaks.last_arrival, now);
        if sample.in_hitch {
            return;
        }
        let (frame, link) = match (sample.follows_on, self.pacing) {
            // Frames in step with the quantum all wait alike, and a policy still covers a whole one.
            (true, Pacing::Frame) => (sample.wait.max(gap), delay),
            (true, Pacing::Deadline) => (sample.wait, delay),
            // The command first left in a packet that was lost, so the rest of its wait is the link's.
            (false, _) => {
                let frame = sample.wait.min(peaks.frame.level);
                (frame, delay + (sample.wait - frame))
            }
        };
        let max_step = elapsed.max(Micros::ZERO).scaled(timing.slew);
        let memory = window.unwrap_or(FRAME_MEMORY);
        peaks.frame.push(now, frame, memory, max_step);
        (peaks.link).push(now, link, memory.max(LINK_MEMORY), max_step);
    }

    /// Splits the `buffering` of a command that was made with `offset`, and left `wait` after its
    /// deadline. The parts add up to it.
    pub fn split(&self, buffering: Micros, offset: Offset, wait: Micros) -> Split {
        let (frame, spare) = self.peaks.as_ref().map_or(Default::default(), |peaks| {
            let needed = Offset::ZERO + peaks.frame.level + peaks.link.level;
            (peaks.frame.level, offset - needed)
        });
        let margin = spare.max(self.stated_margin).min(buffering);
        let frames = (frame - wait).clamp(Micros::ZERO, buffering - margin);
        // No command is buffered for longer than `Timing::max_lead`, which is at most a minute.
        Split {
            link: (buffering - margin - frames).get() as u32,
            frames: frames.get() as u32,
            margin: margin.get() as u32,
        }
    }
}

/// The max of the last one to two spans, followed no faster than a client's clock can slew.
struct Peak {
    level: Micros,
    span_began: ServerTime,
    /// In this span, and in the one before.
    max: [Micros; 2],
}

impl Peak {
    fn new(now: ServerTime, first: Micros) -> Self {
        Self {
            level: first,
            span_began: now,
            max: [first; 2],
        }
    }

    fn push(&mut self, now: ServerTime, value: Micros, span: Micros, max_step: Micros) {
        if now - self.span_began >= span {
            (self.span_began, self.max) = (now, [value, self.max[0]]);
        }
        self.max[0] = self.max[0].max(value);
        self.level += (self.max[0].max(self.max[1]) - self.level).clamp(-max_step, max_step);
    }
}
