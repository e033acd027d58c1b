//! The client's view of the world, which trails the snapshots as closely as they allow.

use crate::steering::{Frames, Steering};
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
    state: Option<State>,
    decision: Option<Decision>,
}

struct State {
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
            state: None,
            decision: None,
        }
    }

    /// Changes the policy; the clock slews to the new target. This allocates.
    pub fn set_policy(&mut self, policy: &PolicySpec) {
        self.steering.set_policy(policy);
    }

    /// Changes [`Timing::slew`].
    ///
    /// # Panics
    /// If `slew` is outside [`Timing::SLEW_RANGE`].
    pub fn set_slew(&mut self, slew: f64) {
        self.timing.slew = slew;
        self.timing.assert_valid();
    }

    /// Takes the snapshot of server time `stamp`, which came at `arrival`.
    pub fn receive(&mut self, arrival: ClientTime, stamp: ServerTime) {
        if matches!(&self.state, Some(state) if arrival - state.now > PAUSE) {
            self.resync();
        }
        let delay = lag(arrival, stamp);
        let state = self.state.get_or_insert(State {
            now: arrival,
            next_tick: arrival,
            newest: stamp - self.interval,
            lag: delay + self.interval + self.timing.quantum,
        });
        let need = (stamp > state.newest).then(|| lag(arrival, state.newest));
        state.newest = state.newest.max(stamp);
        self.steering
            .packet(arrival - ClientTime::ZERO, delay, need);
    }

    /// The server time to show on the frame at `now`; `None` until a snapshot has come, at the
    /// start and after a pause of more than a second. Between those it never runs backward.
    pub fn advance(&mut self, now: ClientTime) -> Option<ServerTime> {
        if now - self.state.as_ref()?.now > PAUSE {
            self.resync();
        }
        let state = self.state.as_mut()?;
        let now = now.max(state.now);
        while now - state.next_tick >= Micros::ZERO {
            let at = state.next_tick;
            let overdue = lag(at, state.newest);
            self.decision = self.steering.tick(
                at - ClientTime::ZERO,
                overdue,
                state.lag,
                Frames::Beating(self.interval),
            );
            state.next_tick += self.timing.tick;
            if state.next_tick == at {
                break;
            }
        }
        if let Some(decision) = self.decision {
            let pending = decision.target - state.lag;
            state.lag += self.timing.slewed(pending, now - state.now);
        }
        state.now = now;
        Some(ServerTime::new(now.get().saturating_sub(state.lag.get())))
    }

    /// How far the newest snapshot is ahead of the time last shown: interpolation buffering above
    /// zero, extrapolation below.
    pub fn buffered(&self) -> Option<Micros> {
        let state = self.state.as_ref()?;
        Some(state.lag - lag(state.now, state.newest))
    }

    /// The policy's last decision.
    pub fn decision(&self) -> Option<Decision> {
        self.decision
    }

    /// Forgets the past; the next snapshot sets the clock in one step.
    pub fn resync(&mut self) {
        self.state = None;
        self.decision = None;
        self.steering.reset();
    }
}
