//! Puts a recorded player's packets back in the order of sending, with the lost ones filled in.

use std::collections::VecDeque;

use slackline_rows::RecordedPacket;
use slackline_throttle::{Micros, ServerTime};

/// How long a packet is waited for once a later one has come. That one repeated its commands, so
/// calling it lost changes no score.
const PATIENCE: Micros = Micros::millis(1000);
const CAPACITY: usize = 1024;

pub(super) struct Recorder {
    /// By sequence, behind a gap.
    waiting: VecDeque<RecordedPacket>,
    last: Option<RecordedPacket>,
}

impl Recorder {
    pub fn new() -> Self {
        Self {
            waiting: VecDeque::with_capacity(CAPACITY),
            last: None,
        }
    }

    pub fn packet(&mut self, packet: RecordedPacket, emit: &mut impl FnMut(&RecordedPacket)) {
        if self
            .last
            .is_some_and(|last| packet.sequence <= last.sequence)
        {
            return;
        }
        let place = self
            .waiting
            .partition_point(|held| held.sequence < packet.sequence);
        self.waiting.insert(place, packet);
        self.release(None, emit);
    }

    pub fn tick(&mut self, now: ServerTime, emit: &mut impl FnMut(&RecordedPacket)) {
        self.release(Some((now - PATIENCE).get()), emit);
    }

    /// Gives up all that is held. The next packet is not joined to these.
    pub fn flush(&mut self, emit: &mut impl FnMut(&RecordedPacket)) {
        self.release(Some(i64::MAX), emit);
        self.last = None;
    }

    fn release(&mut self, arrived_by: Option<i64>, emit: &mut impl FnMut(&RecordedPacket)) {
        while let Some(&next) = self.waiting.front() {
            if let Some(last) = self.last {
                let gap = next.sequence - last.sequence;
                if gap > 1 && next.arrival_us > arrived_by && self.waiting.len() < CAPACITY {
                    return;
                }
                for step in 1..gap {
                    let between = |from: i64, to: i64| {
                        from + (i128::from(to - from) * i128::from(step) / i128::from(gap)) as i64
                    };
                    let mut lost = last;
                    lost.sequence += step;
                    lost.sent_us = between(last.sent_us, next.sent_us);
                    lost.offset_us = between(last.offset_us, next.offset_us);
                    lost.arrival_us = None;
                    emit(&lost);
                }
            }
            emit(&next);
            self.last = self.waiting.pop_front();
        }
    }
}
