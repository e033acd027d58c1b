//! A model of a client's clock that obeys hints.

use super::response::{DDNET_SPIKE, Kind, Response};
use crate::policy::RiseRate;
use crate::{Micros, Offset};

/// The offset of a client with a given [`Response`], from the hints that it has had.
///
/// A server runs it to estimate an offset that the client never reports, and a replay runs it as
/// the client.
#[derive(Clone, Copy, Debug)]
pub struct HintedClock {
    /// When the last hint came, and the offset then.
    pub(super) since: Micros,
    from: Offset,
    target: Offset,
    rise: RiseRate,
}

impl HintedClock {
    /// A clock that stands at `offset` from `now` on.
    pub fn new(response: &Response, now: Micros, offset: Offset) -> Self {
        Self {
            since: now,
            from: offset,
            target: offset,
            rise: RiseRate::new(response.rise),
        }
    }

    /// The offset at `now`, if no other hint comes.
    pub fn offset(&self, response: &Response, now: Micros) -> Offset {
        let (gap, elapsed) = (
            self.target - self.from,
            (now - self.since).max(Micros::ZERO),
        );
        let rate = match gap > Micros::ZERO {
            true => self.rise.now,
            false => response.fall,
        };
        let max = elapsed.scaled(response.slew);
        self.from
            + gap
                .scaled((rate * elapsed.ms() / 1e3).min(1.0))
                .clamp(-max, max)
    }

    /// Takes the `hint` for an input that was made with the offset `made_with`.
    pub fn handle_hint(
        &mut self,
        response: &Response,
        quantum: Micros,
        now: Micros,
        (hint, made_with): (i64, Offset),
    ) {
        let from = self.offset(response, now);
        if response.kind == Kind::Ddnet && !self.rise.update(-Micros::millis(hint), DDNET_SPIKE) {
            return;
        }
        // Time left and a depth describe one input, so the shift counts from that input's offset.
        let base = match response.kind {
            Kind::Direction => from,
            _ => made_with,
        };
        self.target = base + response.shift(hint, quantum);
        (self.since, self.from) = (now.max(self.since), from);
    }
}
