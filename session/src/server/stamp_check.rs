//! Notices a server that stamps packets when a tick reads them, and not when they arrive.
//!
//! Such stamps all fall on ticks. True arrivals can too, if a client sends at the tick rate over a
//! link with no jitter, but then the delay is constant. With stamps taken on ticks, the delay
//! jumps whenever a packet slips from one tick to the next. So the proof is a long run of stamps
//! on ticks with such a jump in it.

use slackline_throttle::{Micros, Offset};

/// The run's length: two seconds of packets.
const PACKETS_TO_PROVE: u32 = 128;

#[derive(Default)]
pub(super) struct StampCheck {
    packets_on_tick: u32,
    last_delay: Option<Offset>,
    has_jumped: bool,
}

impl StampCheck {
    /// Takes a packet, and says whether there is proof.
    pub fn packet(&mut self, is_on_tick: bool, delay: Offset, tick: Micros) -> bool {
        if !is_on_tick {
            *self = Self::default();
            return false;
        }
        self.packets_on_tick = self.packets_on_tick.saturating_add(1);
        let last = self.last_delay.replace(delay).unwrap_or(delay);
        self.has_jumped |= (delay - last).abs() >= tick / 4;
        self.has_jumped && self.packets_on_tick >= PACKETS_TO_PROVE
    }
}
