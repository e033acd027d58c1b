//! The server's half for a client that reports no clock: from each input's slack to a hint.

use std::collections::VecDeque;

use super::{clock::HintedClock, doubt::Doubt, response::Response};
use crate::steering::{Frames, Steering};
use crate::{Decision, Micros, MinDelay, Offset, PolicySpec, Reason, ServerTime, Throttle, Timing};

/// The RTT that is assumed until the game states one.
const DEFAULT_RTT: Micros = Micros::millis(60);
/// How many of the model's past states are kept: 2 s at 64 inputs a second.
const HISTORY: usize = 128;
/// After a gap between two inputs, the policy catches up on at most this much time. It also
/// bounds the RTT.
const MAX_GAP: Micros = Micros::millis(1000);
/// After a step back, the game steers, and the offset is taken as constant, for this long.
/// It doubles each time, up to 64 times as long.
const PAUSE: Micros = Micros::millis(30_000);
/// A hint is chosen to bring the offset to its target in no less than this time. A sooner one needs
/// larger hints, which carry the client too far when an outage keeps the next one from it.
const MIN_HORIZON: Micros = Micros::millis(100);
/// With a longer horizon, the client sends too few inputs for a policy to know its link. The game's
/// own hint then steers it.
const MAX_HORIZON: Micros = Micros::millis(400);
/// The share of the horizon that is kept at each input.
const HORIZON_DECAY: f64 = 0.99;

/// What to tell a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hint {
    /// How much earlier the client should send its inputs. Below zero, how much later.
    pub shift: Micros,
    /// What to put in the game's own message, so that the client makes that shift: milliseconds
    /// left, inputs buffered, or 1 for faster and -1 for slower.
    pub value: i64,
}

/// Steers a client through the hint that its game already sends.
///
/// A policy works on the [need](crate::Throttle#the-need), which is an input's offset less its
/// slack. Such a client reports no offset. Taking it as constant would make the need fall whenever
/// the client obeys a hint to rise, and the policy would chase its own corrections. So every hint
/// that is sent, ours or the game's, also goes to a [`HintedClock`], and an input's offset is read
/// from that model, one RTT back.
///
/// The hint that is sent is the one under which the model best follows the policy's target. It is
/// therefore not the true time left: a client that falls slowly is told that it has much to spare.
pub struct HintThrottle {
    timing: Timing,
    /// `None` if the client's response is unknown. Its offset is then taken as constant.
    response: Option<Response>,
    steering: Steering,
    /// False under the policy `game`.
    has_policy: bool,
    rtt: Micros,
    /// The time in which a hint should bring the offset to its target. A client obeys a hint until
    /// the next input brings another, so this follows the longest recent gaps between inputs.
    horizon: Micros,
    /// The model after each recent hint, oldest first. Its time is the server's when a hint is sent.
    history: VecDeque<HintedClock>,
    min_need: MinDelay,
    newest: Option<Input>,
    /// Game time for which the policy has not ticked yet.
    unticked: Micros,
    doubt: Doubt,
    steps_back: u32,
    paused_until: Option<Micros>,
    decision: Option<Decision>,
}

#[derive(Clone, Copy)]
struct Input {
    tick: i64,
    arrival: Micros,
    offset: Offset,
    need: Offset,
    min_need: Offset,
}

impl HintThrottle {
    /// For a client that has sent nothing yet. Without a `response` it only measures.
    ///
    /// # Panics
    /// If `timing` fails [`Timing::validate`].
    pub fn new(timing: Timing, response: Option<Response>, policy: &PolicySpec) -> Self {
        timing.assert_valid();
        Self {
            timing,
            response,
            steering: Steering::new(timing, policy),
            has_policy: !policy.is_game(),
            rtt: DEFAULT_RTT,
            horizon: MIN_HORIZON,
            history: VecDeque::with_capacity(HISTORY),
            min_need: MinDelay::default(),
            newest: None,
            unticked: Micros::ZERO,
            doubt: Doubt::default(),
            steps_back: 0,
            paused_until: None,
            decision: None,
        }
    }

    /// As [`Throttle::swap_policy`], where `spare` was built for `policy`. The model of the client's
    /// clock stays.
    pub fn swap_policy(&mut self, spare: &mut Throttle, policy: &PolicySpec) {
        self.steering.swap_policy(&mut spare.steering);
        self.timing = spare.timing;
        (self.has_policy, self.decision) = (!policy.is_game(), None);
    }

    /// States the connection's min RTT, which is how long a hint takes to show in the inputs.
    pub fn set_rtt(&mut self, rtt: Micros) {
        self.rtt = rtt.clamp(Micros::ZERO, MAX_GAP);
    }

    /// Forgets the client's past, as when the game's ticks have started again.
    pub fn resync(&mut self) {
        self.history.clear();
        self.steering.reset();
        (self.min_need, self.doubt) = Default::default();
        (self.newest, self.decision) = (None, None);
    }

    /// Takes the input for `tick`, which came with `slack` to spare. Returns the offset with which
    /// it was made, as estimated, and the hint to send in place of the game's own.
    pub fn receive(
        &mut self,
        arrival: ServerTime,
        tick: i64,
        slack: Micros,
    ) -> (Offset, Option<Hint>) {
        let now = arrival - ServerTime::ZERO;
        if self.paused_until.take_if(|until| now >= *until).is_some() {
            self.steering.reset();
            (self.doubt, self.decision) = Default::default();
        }
        let offset = self.offset_of(now + slack);
        let need = offset - slack;
        let input = Input {
            tick,
            arrival: now,
            offset,
            need,
            min_need: self.min_need.update(now, need),
        };
        if self.response.is_some() && self.paused_until.is_none() {
            if self.has_policy {
                self.run_policy(input);
            }
            // Under the game's own hints too, a wrong model would make its offset run away.
            if self.doubt.update(now, offset, need) {
                self.step_back(now);
            }
        }
        if self.newest.is_none_or(|newest| tick > newest.tick) {
            let ticks = self.newest.map_or(0, |it| tick.saturating_sub(it.tick));
            // One gap, which may be an outage, at most doubles the horizon.
            let gap = (self.timing.quantum * ticks.min(1000)).min(self.horizon * 2);
            let horizon = self.horizon.scaled(HORIZON_DECAY).max(gap);
            self.horizon = horizon.clamp(MIN_HORIZON, MAX_GAP);
            self.newest = Some(input);
        }
        (offset, self.send_hint(input, slack))
    }

    /// Whether the client has at some time failed to respond as its model says.
    pub fn has_stepped_back(&self) -> bool {
        self.steps_back > 0
    }

    /// The policy's last decision. Its offsets count from the client's at its first input.
    pub fn decision(&self) -> Option<Decision> {
        self.decision
    }

    fn step_back(&mut self, now: Micros) {
        self.paused_until = Some(now + PAUSE * (1 << self.steps_back.min(6)));
        self.steps_back += 1;
        self.history.clear();
        if let Some(last) = &mut self.decision {
            last.reason = Reason::SteppedBack;
        }
    }

    /// The offset with which the client made the input that is due at `due`.
    fn offset_of(&self, due: Micros) -> Offset {
        let (Some(response), Some(newest)) = (&self.response, self.newest) else {
            return Offset::ZERO;
        };
        // Over the link's fastest path this input would have come at `soonest`. It was therefore
        // made under the hints that were sent an RTT before that.
        let soonest = due - (newest.offset - newest.min_need);
        let made = soonest - self.rtt - response.lag;
        let clock = self.history.iter().rfind(|clock| clock.since <= made);
        let clock = clock.or(self.history.front());
        clock.map_or(newest.offset, |clock| clock.offset(response, made))
    }

    /// Runs the policy's ticks up to this input. One for which the client sent no input is not
    /// late: it repeats the need before it.
    fn run_policy(&mut self, input: Input) {
        let newest = self.newest.unwrap_or(input);
        let quanta = self
            .newest
            .map_or(1, |it| input.tick.saturating_sub(it.tick).max(0));
        self.unticked = (self.unticked + self.timing.quantum * quanta).min(MAX_GAP);
        let ticks = self.unticked.get() / self.timing.tick.get();
        self.unticked -= self.timing.tick * ticks;
        if ticks == 0 {
            self.steering
                .packet(input.arrival, input.need, Some(input.need));
        }
        for tick in 1..=ticks {
            let at = newest.arrival + (input.arrival - newest.arrival) * tick / ticks;
            let need = if tick < ticks {
                newest.need
            } else {
                input.need
            };
            self.steering.packet(at, need, Some(need));
            // The wait for the client's next frame is part of the need, and cannot be told apart.
            let frames = Frames::Beating(Micros::ZERO);
            self.decision = self.steering.tick(at, need, input.offset, frames);
        }
    }

    /// Gives the model the hint that the client will get, and returns it if it is ours.
    fn send_hint(&mut self, input: Input, slack: Micros) -> Option<Hint> {
        let response = self.response.filter(|_| self.paused_until.is_none())?;
        let (quantum, now) = (self.timing.quantum, input.arrival);
        let fresh = HintedClock::new(&response, now, input.offset);
        let clock = self.history.back().copied().unwrap_or(fresh);
        let after = |value| {
            let mut clock = clock;
            clock.handle_hint(&response, quantum, now, (value, input.offset));
            clock
        };
        let horizon = self.horizon;
        let decision = self.decision.filter(|_| horizon <= MAX_HORIZON);
        let hint = decision.map(|decision| {
            let offset = clock.offset(&response, now);
            let shift = decision.target - offset;
            let goal = offset + self.timing.slewed(shift, horizon);
            let overshoot = |value| after(value).offset(&response, now + horizon) - goal;
            let value = response.mildest_hint(quantum, overshoot);
            Hint { shift, value }
        });
        let sent = hint.map_or(response.own_hint(slack, quantum), |hint| hint.value);
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(after(sent));
        hint
    }
}
