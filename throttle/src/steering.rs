//! What both clocks share: feeding a policy, and keeping its target within bounds.

use crate::policy::{Arrival, Policy, Seen};
use crate::{Decision, Micros, Offset, PolicySpec, Reason, Timing};

/// The least recent delay is that of the last one to two spans of this length with packets in them.
const BASE_SPAN: Micros = Micros::millis(5000);
/// How far below the least recent delay a target may lie.
const FOOTROOM: Micros = Micros::millis(100);
/// Needs further than this from the least recent delay say nothing more than this does.
const NEED_RANGE: Micros = Micros::millis(20_000);
/// Targets are rounded up to this: a finer one would only follow noise.
const RESOLUTION: i64 = 100;

/// A policy, and what it needs around it.
///
/// The policy gets delays and needs relative to the first delay seen. It therefore cannot depend
/// on the difference between the two clocks, which a live server does not know.
pub(crate) struct Steering {
    timing: Timing,
    policy: Box<dyn Policy>,
    link: Option<Link>,
}

struct Link {
    anchor: Offset,
    span_start: Micros,
    /// The least delay in this span and in the one before it.
    least: [Micros; 2],
    /// The largest need among the packets since the last tick.
    need: Option<Offset>,
    ticks: u64,
}

impl Link {
    fn base(&self) -> Micros {
        self.least[0].min(self.least[1])
    }

    fn relative(&self, offset: Offset) -> Micros {
        (offset - self.anchor).clamp(self.base() - NEED_RANGE, self.base() + NEED_RANGE)
    }
}

impl Steering {
    pub fn new(timing: Timing, spec: &PolicySpec) -> Self {
        Self::with_policy(timing, spec.build(&timing))
    }

    pub fn with_policy(timing: Timing, policy: Box<dyn Policy>) -> Self {
        Self {
            timing,
            policy,
            link: None,
        }
    }

    pub fn set_policy(&mut self, spec: &PolicySpec) {
        self.policy = spec.build(&self.timing);
    }

    pub fn swap_policy(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.policy, &mut other.policy);
    }

    pub fn reset(&mut self) {
        self.link = None;
        self.policy.reset();
    }

    /// Takes a packet that came at `at` on the receiver's clock. `delay` is its arrival minus its
    /// send time, and `need` the offset that would have brought its oldest news just in time.
    pub fn packet(&mut self, at: Micros, delay: Offset, need: Option<Offset>) {
        let link = self.link.get_or_insert(Link {
            anchor: delay,
            span_start: at,
            least: [Micros::ZERO; 2],
            need: None,
            ticks: 0,
        });
        let from_anchor = delay - link.anchor;
        if at - link.span_start >= BASE_SPAN {
            link.span_start = at;
            link.least = [from_anchor, link.least[0]];
        }
        link.least[0] = link.least[0].min(from_anchor);
        link.need = link.need.max(need);
        self.policy.packet(&Arrival {
            at,
            delay: link.relative(delay),
        });
    }

    /// Decides, once a packet has come. `overdue` is the need that what is still missing implies,
    /// and `beat` the longest that news usually waits for a packet to carry it.
    pub fn tick(
        &mut self,
        now: Micros,
        overdue: Offset,
        offset: Offset,
        beat: Micros,
    ) -> Option<Decision> {
        let link = self.link.as_mut()?;
        let need = link.need.take().map_or(overdue, |need| need.max(overdue));
        let base = link.base();
        let choice = self.policy.tick(&Seen {
            now,
            ticks: link.ticks,
            need: link.relative(need),
            offset: offset - link.anchor,
            base,
            beat,
        });
        link.ticks += 1;

        let wanted = choice.need + choice.margin;
        let allowed = wanted.clamp(base - FOOTROOM, base + self.timing.headroom);
        let unthrottled = choice.reason == Reason::Unthrottled;
        let target = if unthrottled {
            link.anchor + wanted
        } else {
            round_up(link.anchor + allowed)
        };
        let expected = link.anchor + choice.need;
        Some(Decision {
            target,
            signal: offset - need,
            need: expected,
            margin: target - expected,
            window: choice.window,
            risk: choice.risk,
            reason: choice.reason,
            bounded: !unthrottled && allowed != wanted,
        })
    }
}

fn round_up(offset: Offset) -> Offset {
    offset + Micros::new((RESOLUTION - offset.get().rem_euclid(RESOLUTION)) % RESOLUTION)
}
