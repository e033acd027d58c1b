//! The client's view of the world, which trails the snapshots as closely as they allow.

use crate::steering::Steering;
use crate::{ClientTime, Decision, Micros, Offset, PolicySpec, ServerTime, Timing};

/// After this long without a frame the clock is set again in one step.
const PAUSE: Micros = Micros::millis(1000);

/// The server time at which a client shows other players, steered by any policy.
///
/// Snapshots play the part of commands: one is due when the clock reaches the one before it,
/// since from then on there is nothing to interpolate toward. In a [`Decision`] of this clock, an
/// offset is how far the world runs behind the client's wall clock.
pub struct WorldClock {
    timing: Timing,
    interval: Micros,
    steering: Steering,
    view: Option<View>,
    decision: Option<Decision>,
}

struct View {
    now: ClientTime,
    next_tick: ClientTime,
    newest: ServerTime,
    lag: Offset,
}

/// The lag at which the world reaches `stamp` at `at`.
fn lag(at: ClientTime, stamp: ServerTime) -> Offset {
    Offset::new(at.get().saturating_sub(stamp.get()))
}

impl WorldClock {
    /// A clock for snapshots that are sent every `interval`. It starts with the first of them.
    ///
    /// # Panics
    /// If `timing` fails [`Timing::validate`].
    pub fn new(timing: Timing, policy: &PolicySpec, interval: Micros) -> Self {
        timing.assert_valid();
        Self {
            timing,
            interval,
            steering: Steering::new(timing, policy),
            view: None,
            decision: None,
        }
    }

    /// Changes the policy; the clock slews to the new target. This allocates.
    pub fn set_policy(&mut self, policy: &PolicySpec) {
        self.steering.set_policy(policy);
    }

    /// Takes the snapshot of server time `stamp`, which came at `arrival`.
    pub fn receive(&mut self, arrival: ClientTime, stamp: ServerTime) {
        if self
            .view
            .as_ref()
            .is_some_and(|view| arrival - view.now > PAUSE)
        {
            self.resync();
        }
        let delay = lag(arrival, stamp);
        let view = self.view.get_or_insert(View {
            now: arrival,
            next_tick: arrival,
            newest: stamp - self.interval,
            lag: delay + self.interval + self.timing.quantum,
        });
        let need = (stamp > view.newest).then(|| lag(arrival, view.newest));
        view.newest = view.newest.max(stamp);
        self.steering
            .packet(arrival - ClientTime::ZERO, delay, need);
    }

    /// The server time to show on the frame at `now`; `None` until a snapshot has come, at the
    /// start and after a pause of more than a second. Between those it never runs backward.
    pub fn advance(&mut self, now: ClientTime) -> Option<ServerTime> {
        if now - self.view.as_ref()?.now > PAUSE {
            self.resync();
        }
        let view = self.view.as_mut()?;
        let now = now.max(view.now);
        while now - view.next_tick >= Micros::ZERO {
            let at = view.next_tick;
            let overdue = lag(at, view.newest);
            self.decision =
                self.steering
                    .tick(at - ClientTime::ZERO, overdue, view.lag, self.interval);
            view.next_tick += self.timing.tick;
            if view.next_tick == at {
                break;
            }
        }
        if let Some(decision) = self.decision {
            view.lag += self
                .timing
                .slewed(decision.target - view.lag, now - view.now);
        }
        view.now = now;
        Some(ServerTime::new(now.get().saturating_sub(view.lag.get())))
    }

    /// How far the newest snapshot is ahead of the time last shown: interpolation buffering above
    /// zero, extrapolation below.
    pub fn buffered(&self) -> Option<Micros> {
        self.view
            .as_ref()
            .map(|view| view.lag - lag(view.now, view.newest))
    }

    /// The policy's last decision.
    pub fn decision(&self) -> Option<Decision> {
        self.decision
    }

    /// Forgets the past; the next snapshot sets the clock in one step.
    pub fn resync(&mut self) {
        self.view = None;
        self.decision = None;
        self.steering.reset();
    }
}
