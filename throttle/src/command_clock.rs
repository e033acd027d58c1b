//! The client's half: a clock that runs ahead of the server's and makes commands.

use crate::{ClientTime, CommandNumber, Micros, Offset, Timing};

/// The client's wall clock plus an offset that slews toward the server's target.
#[derive(Clone, Debug)]
pub struct CommandClock {
    timing: Timing,
    now: ClientTime,
    offset: Offset,
    target: Offset,
    next: CommandNumber,
}

/// The consecutive commands that the clock passed in one step; iterate for their numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Made {
    next: CommandNumber,
    end: CommandNumber,
}

impl CommandClock {
    /// A clock that stands at `offset`. Its first command is the one that it has just passed.
    ///
    /// # Panics
    /// If `timing` fails [`Timing::validate`].
    pub fn new(timing: Timing, now: ClientTime, offset: Offset) -> Self {
        timing.assert_valid();
        let next = timing.command_at(now + offset);
        Self {
            timing,
            now,
            offset,
            target: offset,
            next,
        }
    }

    /// Sets the clock in one step, as after a pause. The commands in between are never made, and
    /// no number is made twice: a clock that is set back waits until it has caught up.
    pub fn set(&mut self, now: ClientTime, offset: Offset) {
        let next = self.next;
        *self = Self::new(self.timing, now, offset);
        self.next = self.next.max(next);
    }

    /// Takes the server's newest target. A lost or repeated one does no harm.
    pub fn steer(&mut self, target: Offset) {
        self.target = target;
    }

    /// Changes [`Timing::slew`].
    ///
    /// # Panics
    /// If `slew` is outside [`Timing::SLEW_RANGE`].
    pub fn set_slew(&mut self, slew: f64) {
        self.timing.slew = slew;
        self.timing.assert_valid();
    }

    /// How fast this clock runs against the wall clock over the next quantum: 1 when it is on
    /// target, and within 1 ± [`Timing::slew`] otherwise.
    pub fn rate(&self) -> f64 {
        let quantum = self.timing.quantum;
        1.0 + self.timing.slewed(self.target - self.offset, quantum).ms() / quantum.ms()
    }

    /// Slews toward the target for the time since the last call, then says which commands to make.
    pub fn advance(&mut self, now: ClientTime) -> Made {
        self.offset = self.offset_at(now);
        self.now = self.now.max(now);
        let first = self.next;
        self.next = first.max(self.timing.command_at(now + self.offset) + 1);
        Made {
            next: first,
            end: self.next,
        }
    }

    /// The offset to report with the commands just made.
    pub fn offset(&self) -> Offset {
        self.offset
    }

    /// The offset that the clock is moving toward.
    pub fn target(&self) -> Offset {
        self.target
    }

    /// The first command that has not been made.
    pub fn next_command(&self) -> CommandNumber {
        self.next
    }

    /// When [`advance`](Self::advance) will make the next command, unless the target changes first.
    pub fn next_deadline(&self) -> ClientTime {
        let due = self.timing.due(self.next);
        let gap = due - (self.now + self.offset);
        let pending = self.target - self.offset;
        // Slewing all the way, the clock covers `gap` at the rate 1 ± slew. If it is on target
        // before then, it has gained exactly `pending`, and the wall clock covers the rest.
        let slew = self.timing.slew;
        let wait = match pending >= Micros::ZERO {
            true => gap.scaled(1.0 / (1.0 + slew)).max(gap - pending),
            false => gap.scaled(1.0 / (1.0 - slew)).min(gap - pending),
        };
        // Slewing rounds to whole microseconds, which can move the answer by a few.
        let around = |nudge| self.now + (wait + Micros::new(nudge)).max(Micros::ZERO);
        let is_due = |&at: &ClientTime| at + self.offset_at(at) >= due;
        (-2..4).map(around).find(is_due).unwrap_or(around(4))
    }

    fn offset_at(&self, now: ClientTime) -> Offset {
        let pending = self.target - self.offset;
        self.offset + self.timing.slewed(pending, now - self.now)
    }
}

impl Made {
    /// The oldest command left in this step, or the next to be made if there is none.
    pub fn first(&self) -> CommandNumber {
        self.next
    }
}

impl Iterator for Made {
    type Item = CommandNumber;

    fn next(&mut self) -> Option<CommandNumber> {
        let number = self.next;
        (number < self.end).then(|| {
            self.next = number + 1;
            number
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = usize::try_from(self.end - self.next).unwrap_or(usize::MAX);
        (left, Some(left))
    }
}

impl ExactSizeIterator for Made {}
