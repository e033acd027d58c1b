//! How long a tick waits for the network thread.

use slackline_throttle::{Micros, ServerTime};

/// One tick's wait for word that the packets from before its deadline are in.
pub(super) struct Wait {
    deadline: ServerTime,
    interval: Micros,
    /// The latest slot that was due when the first word came from past the deadline.
    awaited: Option<i64>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Heard {
    /// The packets for every slot that is due.
    All,
    /// Take what is in the queue, and wait no more. An overloaded network thread never catches up
    /// with the present, and each tick that waits for it makes clients repeat more commands.
    Enough,
    TooLittle,
}

impl Wait {
    pub(super) fn new(deadline: ServerTime, interval: Micros) -> Self {
        Self {
            deadline,
            interval,
            awaited: None,
        }
    }

    /// Takes word that everything from before `read` has been handed over.
    pub(super) fn hear(&mut self, read: ServerTime, now: ServerTime) -> Heard {
        let [read_slot, due_slot] = [read, now].map(|time| time.get() / self.interval.get());
        if read < self.deadline {
            Heard::TooLittle
        } else if read_slot == due_slot {
            Heard::All
        } else if read_slot >= *self.awaited.get_or_insert(due_slot) {
            Heard::Enough
        } else {
            Heard::TooLittle
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Heard::*, *};

    /// What a tick due at 16 ms makes of each word: its time, and when it came, in milliseconds.
    fn hear<const N: usize>(words: [(i64, i64); N]) -> [Heard; N] {
        let at = |ms: i64| ServerTime::new(1_000 * ms);
        let mut wait = Wait::new(at(16), Micros::millis(16));
        words.map(|(read, now)| wait.hear(at(read), at(now)))
    }

    #[test]
    fn a_punctual_tick_waits_for_its_own_deadline() {
        assert_eq!(hear([(0, 15), (16, 17)]), [TooLittle, All]);
    }

    #[test]
    fn after_a_stall_it_waits_for_the_packets_that_came_meanwhile() {
        let words = [(16, 500), (32, 500), (501, 502)];
        assert_eq!(hear(words), [TooLittle, TooLittle, All]);
    }

    #[test]
    fn a_network_thread_that_stays_behind_is_awaited_once() {
        assert_eq!(hear([(16, 40), (40, 64)]), [TooLittle, Enough]);
    }
}
