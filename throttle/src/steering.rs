//! What both clocks share: feeding a policy, and keeping its target within bounds.

use crate::policy::{Observation, Policy};
use crate::{Decision, Micros, MinDelay, Offset, PolicySpec, Reason, Timing};

/// How far below the min recent delay a target may lie. [`Timing::headroom`] is the upper bound.
pub const MAX_BELOW_MIN_DELAY: Micros = Micros::millis(100);
/// A policy sees needs and delays clamped to within this of the min recent delay.
const NEED_RANGE: Micros = Micros::millis(20_000);
/// Targets are rounded up to this many microseconds. A finer one would only follow noise.
const RESOLUTION: i64 = 100;

/// The sender's usual time between packets, and how its frames stand to the quantum.
#[derive(Clone, Copy)]
pub(crate) enum Frames {
    Beating(Micros),
    /// See [`frame_lock`](crate::frame_lock).
    InStep(Micros),
}

/// Runs a policy for one clock.
///
/// The policy gets delays and needs relative to the first delay seen. It therefore cannot depend
/// on the difference between the two clocks, which a live server does not know.
pub(crate) struct Steering {
    timing: Timing,
    policy: Box<dyn Policy>,
    link: Option<LinkState>,
}

struct LinkState {
    /// The first delay seen, from which everything that the policy sees is counted.
    origin: Offset,
    delays: MinDelay,
    /// The min recent delay, counted from `origin`.
    min_delay: Micros,
    /// The largest need and the largest delay among the packets with new commands since the last tick.
    need: Option<Offset>,
    delay: Option<Offset>,
    /// That delay on the last tick that had one.
    last_delay: Offset,
    ticks: u64,
}

impl LinkState {
    fn relative(&self, offset: Offset) -> Micros {
        (offset - self.origin).clamp(self.min_delay - NEED_RANGE, self.min_delay + NEED_RANGE)
    }
}

impl Steering {
    pub fn new(timing: Timing, spec: &PolicySpec) -> Self {
        Self {
            timing,
            policy: spec.build(&timing),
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
    /// send time, and `need` the offset that would have made its oldest new command or snapshot just in time.
    pub fn packet(&mut self, at: Micros, delay: Offset, need: Option<Offset>) {
        let link = self.link.get_or_insert(LinkState {
            origin: delay,
            delays: MinDelay::default(),
            min_delay: Micros::ZERO,
            need: None,
            delay: None,
            last_delay: delay,
            ticks: 0,
        });
        link.min_delay = link.delays.update(at, delay) - link.origin;
        link.need = link.need.max(need);
        link.delay = link.delay.max(need.and(Some(delay)));
        self.policy.packet(at, link.relative(delay));
    }

    /// Decides; `None` before the first packet. `overdue` is the need of the oldest command that is
    /// still missing, were it to arrive now.
    pub fn tick(
        &mut self,
        now: Micros,
        overdue: Offset,
        offset: Offset,
        frames: Frames,
    ) -> Option<Decision> {
        let link = self.link.as_mut()?;
        let need = link.need.take().map_or(overdue, |need| need.max(overdue));
        link.last_delay = link.delay.take().unwrap_or(link.last_delay);
        let (frame_time, safe_need) = match frames {
            Frames::InStep(frame) => (frame, need.max(link.last_delay + frame)),
            Frames::Beating(frame) => (frame, need),
        };
        let min_delay = link.min_delay;
        let choice = self.policy.tick(&Observation {
            now,
            ticks: link.ticks,
            need: link.relative(safe_need),
            offset: offset - link.origin,
            min_delay,
            frame_time,
            is_in_step: matches!(frames, Frames::InStep(_)),
        });
        link.ticks += 1;

        let wanted = choice.need + choice.margin;
        let allowed = wanted.clamp(
            min_delay - MAX_BELOW_MIN_DELAY,
            min_delay + self.timing.headroom,
        );
        let unthrottled = choice.reason == Reason::Unthrottled;
        let target = if unthrottled {
            link.origin + wanted
        } else {
            round_up(link.origin + allowed)
        };
        let expected = link.origin + choice.need;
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
