//! How long a tick waits for the network thread.

use slackline_throttle::{Micros, ServerTime};

/// One tick's wait for the packets that arrived before its deadline.
pub(super) struct Wait {
    deadline: ServerTime,
    tick: Micros,
    /// The newest tick that was due when the first watermark past the deadline came.
    awaited: Option<i64>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Progress {
    /// The packets for every tick that is due are in.
    Complete,
    /// Take what is in the queue, and wait no more. An overloaded network thread never catches up
    /// with the present, and each tick that waits for it makes clients repeat more commands.
    Lagging,
    /// Keep waiting.
    Incomplete,
}

impl Wait {
    pub(super) fn new(deadline: ServerTime, tick: Micros) -> Self {
        Self {
            deadline,
            tick,
            awaited: None,
        }
    }

    /// Takes a watermark: all packets that arrived before `read` are queued.
    pub(super) fn on_watermark(&mut self, read: ServerTime, now: ServerTime) -> Progress {
        let [read_tick, due_tick] = [read, now].map(|time| time.get() / self.tick.get());
        if read < self.deadline {
            Progress::Incomplete
        } else if read_tick == due_tick {
            Progress::Complete
        } else if read_tick >= *self.awaited.get_or_insert(due_tick) {
            Progress::Lagging
        } else {
            Progress::Incomplete
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Progress::*, *};

    /// What a tick due at 16 ms makes of each watermark: its time, and when it came, in milliseconds.
    fn on_watermark<const N: usize>(watermarks: [(i64, i64); N]) -> [Progress; N] {
        let at = |ms: i64| ServerTime::new(1_000 * ms);
        let mut wait = Wait::new(at(16), Micros::millis(16));
        watermarks.map(|(read, now)| wait.on_watermark(at(read), at(now)))
    }

    #[test]
    fn a_punctual_tick_waits_for_its_own_deadline() {
        assert_eq!(on_watermark([(0, 15), (16, 17)]), [Incomplete, Complete]);
    }

    #[test]
    fn after_a_stall_it_waits_for_the_packets_that_came_meanwhile() {
        let watermarks = [(16, 500), (32, 500), (501, 502)];
        assert_eq!(on_watermark(watermarks), [Incomplete, Incomplete, Complete]);
    }

    #[test]
    fn a_network_thread_that_stays_behind_is_awaited_once() {
        assert_eq!(on_watermark([(16, 40), (40, 64)]), [Incomplete, Lagging]);
    }
}
