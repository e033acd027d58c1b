//! One run, a frame at a time.

use std::ops::RangeInclusive;

use slackline_throttle::{
    ClientTime, CommandClock, CommandNumber, Made, Micros, Offset, Pacing, PolicySpec, ServerTime,
    Throttle, Timing,
};

use super::link::{Downlink, Flight, Uplink};
use super::server::Server;
use super::{Observer, RunError, Score, Settings};

/// A run whose link is given as it happens, as for a shadow policy. Its memory does not grow with
/// time. Of the [`Settings`], `floor`, `frames` and `tail` are the caller's business.
pub struct Runner {
    timing: Timing,
    pacing: Pacing,
    clock: CommandClock,
    ceiling: Offset,
    last_frame: Micros,
    last_packet: (Micros, Offset),
    uplink: Uplink,
    downlink: Downlink,
    server: Server,
    next_tick: Micros,
    scored: RangeInclusive<CommandNumber>,
    score: Score,
}

impl Runner {
    /// A run that starts at time 0, on a link whose least delay is `floor`.
    pub fn new(policy: &PolicySpec, settings: &Settings, floor: Micros) -> Result<Self, RunError> {
        settings.check(floor)?;
        if let Some(path) = policy.missing_model() {
            return Err(RunError::MissingModel(path.to_owned()));
        }
        Ok(Self::build(Some(policy), settings, floor))
    }

    /// A run whose only targets are those given to [`steer`](Self::steer).
    pub(super) fn unthrottled(settings: &Settings, floor: Micros) -> Self {
        Self::build(None, settings, floor)
    }

    fn build(policy: Option<&PolicySpec>, settings: &Settings, floor: Micros) -> Self {
        let ceiling = settings.ceiling(floor);
        let mut timing = settings.timing;
        timing.max_lead = (ceiling - Offset::ZERO) + timing.quantum + timing.tick;
        if let Some(policy) = policy {
            timing.predict_when = timing.predict_when.for_policy(policy);
        }
        let clock = CommandClock::new(timing, ClientTime::ZERO, settings.first_offset(floor));
        let throttle = policy.map(|policy| Throttle::new(timing, policy));
        Self {
            timing,
            pacing: settings.pacing,
            ceiling,
            last_frame: Micros::ZERO,
            last_packet: (Micros::ZERO, clock.offset()),
            uplink: Uplink::default(),
            downlink: Downlink::new(settings.downlink.clone(), floor),
            server: Server::new(timing, throttle, clock.next_command()),
            clock,
            next_tick: Micros::ZERO,
            scored: settings.first_scored()..=CommandNumber::new(i64::MAX),
            score: Score {
                price: settings.price,
                ..Score::default()
            },
        }
    }

    pub(super) fn score_until(&mut self, last: CommandNumber) {
        self.scored = *self.scored.start()..=last;
    }

    pub(super) fn steer(&mut self, target: Offset) {
        self.clock.steer(target.clamp(Offset::ZERO, self.ceiling));
    }

    /// Plays everything up to the client's frame at `now`, and that frame. `link` gives the delay
    /// of a packet sent at a time, or `None` for a loss; under frame pacing it is asked once, about
    /// `now`. The work grows with the time since the last frame.
    pub fn frame(
        &mut self,
        now: Micros,
        mut link: impl FnMut(Micros) -> Option<Micros>,
        observer: &mut impl Observer,
    ) {
        let now = now.max(self.last_frame);
        if self.pacing == Pacing::Frame {
            self.last_frame = now;
            self.hear(now, observer);
            self.send(now, link(now), observer);
            return;
        }
        loop {
            let deadline = self.clock.next_deadline() - ClientTime::ZERO;
            if deadline >= now {
                break;
            }
            // The deadline was worked out for the old target, so a new one counts from here on.
            self.send(deadline, link(deadline), observer);
            self.hear(deadline, observer);
        }
        self.last_frame = now;
    }

    /// The score so far.
    pub fn score(&self) -> Score {
        self.score
    }

    pub(super) fn finish(mut self, end: Micros, observer: &mut impl Observer) -> Score {
        self.hear(end + self.timing.tick, observer);
        self.score
    }

    /// Runs the server's ticks before `now`, and takes the newest target that has come.
    fn hear(&mut self, now: Micros, observer: &mut impl Observer) {
        while self.next_tick < now {
            self.tick(self.next_tick, observer);
            self.next_tick += self.timing.tick;
        }
        if let Some(target) = self.downlink.receive(now) {
            self.steer(target);
        }
    }

    fn send(&mut self, now: Micros, delay: Option<Micros>, observer: &mut impl Observer) {
        let sent = ClientTime::ZERO + now;
        let made = self.clock.advance(sent);
        let offset = self.clock.offset();
        self.measure(now, offset, &made);
        made.for_each(|_| self.server.expect(offset));
        observer.packet(now, offset, delay);
        if let Some(delay) = delay {
            self.uplink.send(Flight {
                arrival: ServerTime::ZERO + now + delay,
                sent,
                offset,
                end: self.clock.next_command(),
            });
        }
    }

    fn measure(&mut self, now: Micros, offset: Offset, made: &Made) {
        let (then, was) = std::mem::replace(&mut self.last_packet, (now, offset));
        let is_scored = self.scored.contains(&made.first());
        if is_scored {
            self.score.bent += (offset - was).abs();
            self.score.elapsed += now - then;
        }
        if made.len() > 0 {
            let due = self.timing.due(made.first()) - ServerTime::ZERO;
            self.score.input.note(now, due, is_scored);
            self.score.frame_input.note(self.last_frame, due, is_scored);
        }
    }

    fn tick(&mut self, time: Micros, observer: &mut impl Observer) {
        let now = ServerTime::ZERO + time;
        while let Some(flight) = self.uplink.receive(now) {
            self.server.receive(&flight);
        }
        while let Some((number, fate)) = self.server.due(now) {
            observer.command(self.timing.due(number) - ServerTime::ZERO, fate);
            if self.scored.contains(&number) {
                self.score.count(fate);
            }
        }
        if let Some(decision) = self.server.decide(now) {
            observer.tick(time, &decision);
            self.downlink.send(time, decision.target);
        }
    }
}
