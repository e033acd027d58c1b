//! Notices a client whose frames keep in step with the quantum, as at 60 frames and 60 ticks a second.
//!
//! A command waits for the next frame, so its need is `delay + wait`. Usually frames and quanta
//! beat against each other, the wait sweeps from zero to a whole frame several times a second, and
//! a policy sees the worst of it. In step, every command waits equally long, and that wait depends
//! on the offset: lowering the offset shortens it, and so lowers the need. A policy follows that
//! down until the wait reaches zero. Then each command slips to the next frame, and starves.
//!
//! ```text
//! frames      |               |               |
//! offset     ^───────wait────▶|                    any offset in this frame: the same arrival
//! lower                     ^▶|                    the same arrival, but a smaller need
//! too low                      ^─────wait────▶|    a whole frame later
//! ```
//!
//! The offset `delay + frame` always picks the last frame that is in time, whatever the phase, so
//! that is the need of a client in step.

use crate::{ClientTime, Micros, Offset};

/// Packets between verdicts. Each verdict looks at the last two such spans.
const SPAN: u32 = 32;
/// The min difference in occupied phases that shows which clock the packets follow.
const MIN_DIFFERENCE: u32 = 3;

pub(crate) struct FrameLock {
    quantum: Micros,
    last_sent: Option<ClientTime>,
    /// The usual time between packets.
    frame: Micros,
    packets: u32,
    /// One bit for each 64th of the quantum in which a packet left, in this span and the last:
    /// on the client's wall clock, and on its command clock.
    wall_phases: [u64; 2],
    command_phases: [u64; 2],
    /// Whether packets leave on frames. Under deadline pacing they keep in step with the quantum
    /// too, but no command waits.
    follows_wall_clock: bool,
    is_locked: bool,
}

impl FrameLock {
    pub fn new(quantum: Micros) -> Self {
        Self {
            quantum,
            last_sent: None,
            frame: quantum,
            packets: 0,
            wall_phases: [0; 2],
            command_phases: [0; 2],
            follows_wall_clock: false,
            is_locked: false,
        }
    }

    /// The length of the client's frames, if they keep in step.
    pub fn frame(&self) -> Option<Micros> {
        self.is_locked.then_some(self.frame)
    }

    /// Takes a packet that left at `sent`, when the client's offset was `offset`.
    pub fn packet(&mut self, sent: ClientTime, offset: Offset) {
        if let Some(last) = self.last_sent.filter(|&last| last < sent) {
            // Capped, so that a lost packet does not pass for a long frame.
            let gap = (sent - last).min(self.frame + self.frame / 4);
            self.frame += (gap - self.frame) / 8;
        }
        self.last_sent = self.last_sent.max(Some(sent));
        let per_micro = 64.0 / self.quantum.get() as f64;
        let phase = |time: i64| 1 << ((time as f64 * per_micro) as i64 & 63);
        self.wall_phases[0] |= phase(sent.get());
        self.command_phases[0] |= phase((sent + offset).get());
        self.packets += 1;
        if self.packets == SPAN {
            self.judge();
        }
    }

    fn judge(&mut self) {
        let [wall, command] = [&mut self.wall_phases, &mut self.command_phases].map(|spans| {
            let both = spans[0] | spans[1];
            *spans = [0, spans[0]];
            both
        });
        self.packets = 0;
        // When the offset moves, the phases stay together only on the clock that packets follow.
        // Timer jitter alone may make a small difference, so it must also be a quarter of the larger.
        let counts = [wall, command].map(u64::count_ones);
        if counts[0].abs_diff(counts[1]) >= MIN_DIFFERENCE.max(counts[0].max(counts[1]) / 4) {
            self.follows_wall_clock = counts[0] < counts[1];
        }
        // In step if no packet leaves in a part of the quantum that is over a fifth of a frame long.
        let unseen = self.quantum * longest_gap(wall) / 64;
        self.is_locked = self.follows_wall_clock && unseen > self.frame.min(self.quantum) / 5;
    }
}

/// The longest run of zeros in `bits`, taken as a ring. At least one bit is set.
fn longest_gap(bits: u64) -> i64 {
    let (mut zeros, mut length) = (!bits, 0);
    while zeros != 0 {
        zeros &= zeros.rotate_left(1);
        length += 1;
    }
    length
}
