//! A run of a game's own client, which obeys hints, against an observed session.
//!
//! The client sends each input once, and as on a live server, only those that the game reports are
//! scored.

use std::ops::RangeInclusive;

use slackline_session::{Config, ObservedSession, Policies};
use slackline_throttle::{
    CommandNumber, Fate, HintedClock, Micros, Offset, Pacing, PolicySpec, Response, ServerTime,
    Timing,
};

use super::{Observer, RunError, Score, Settings, embedded::MAX_IN_FLIGHT};
use crate::{DelayLine, OneWay};

/// See [`Runner`](super::Runner), which documents the methods.
pub(super) struct HintedRun {
    timing: Timing,
    pacing: Pacing,
    response: Response,
    clock: HintedClock,
    /// The client's offset at the start, from which the server's estimates count.
    first_offset: Offset,
    /// The newest input that the client's clock has passed, and when the client last sent one.
    passed: CommandNumber,
    last_sent: Option<Micros>,
    now: Micros,
    server: ObservedSession,
    /// The input that arrived last, which need not be the newest.
    last_arrived: CommandNumber,
    /// Each input, and each hint, with the offset at which the input was made.
    uplink: DelayLine<(CommandNumber, Offset)>,
    downlink: DelayLine<(i64, Offset)>,
    down: OneWay,
    pub scored: RangeInclusive<CommandNumber>,
    pub score: Score,
}

impl HintedRun {
    pub fn new(
        response: Response,
        policy: &PolicySpec,
        settings: &Settings,
        floor: Micros,
    ) -> Result<Self, RunError> {
        let mut timing = settings.timing;
        // No input is too early to be counted.
        timing.max_lead = Micros::millis(60_000);
        let config = Config::new(timing)?.with_interval(settings.interval)?;
        let policies = Policies::new(policy.clone());
        let mut server = ObservedSession::new(&config, Some(response), &policies);
        let (offset, down) = (settings.first_offset(floor), settings.down(floor));
        server.set_rtt(floor + down.floor());
        let passed = timing.command_at(ServerTime::new(offset.get())) + -1;
        Ok(Self {
            timing,
            pacing: settings.pacing,
            response,
            clock: HintedClock::new(&response, Micros::ZERO, offset),
            first_offset: offset,
            passed,
            last_sent: None,
            now: Micros::ZERO,
            server,
            last_arrived: passed,
            uplink: DelayLine::new(MAX_IN_FLIGHT),
            downlink: DelayLine::new(MAX_IN_FLIGHT),
            down,
            scored: settings.first_scored()..=CommandNumber::new(i64::MAX),
            score: settings.empty_score(),
        })
    }

    pub fn frame(
        &mut self,
        now: Micros,
        mut link: impl FnMut(Micros) -> Option<Micros>,
        observer: &mut impl Observer,
    ) {
        if self.pacing == Pacing::Frame {
            return self.advance(now.max(self.now), link(now), observer);
        }
        loop {
            let offset = self.clock.offset(&self.response, self.now) - Offset::ZERO;
            // The offset moves meanwhile, so a deadline may take a few short steps to reach.
            let deadline = (self.due(self.passed + 1) - offset).max(self.now + Micros::new(100));
            if deadline >= now {
                break;
            }
            self.advance(deadline, link(deadline), observer);
        }
    }

    pub fn finish(mut self, end: Micros, observer: &mut impl Observer) -> Score {
        // An input that is still on its way at the end is late, and must not go unscored.
        self.run_server_until(Micros::new(i64::MAX), observer);
        self.server.close(ServerTime::ZERO + end);
        self.report(observer);
        self.score
    }

    fn due(&self, number: CommandNumber) -> Micros {
        self.timing.due(number) - ServerTime::ZERO
    }

    /// Moves the client to `now`. An input that it sends then takes `delay`.
    fn advance(&mut self, now: Micros, delay: Option<Micros>, observer: &mut impl Observer) {
        self.now = now;
        self.run_server_until(now, observer);
        while let Some((_, hint)) = self.downlink.receive(now) {
            self.clock
                .handle_hint(&self.response, self.timing.quantum, now, hint);
        }
        let offset = self.clock.offset(&self.response, now);
        let newest = self.timing.command_at(ServerTime::new(offset.get()) + now);
        let is_scored = self.scored.contains(&newest);
        observer.packet(now, offset, delay);
        self.score.count_move(now, offset, is_scored);

        let may_send = self
            .last_sent
            .is_none_or(|last| now - last > self.response.gap);
        if newest > self.passed && may_send {
            self.last_sent = Some(now);
            self.score
                .count_input([now, now], self.due(newest), is_scored);
            if let Some(delay) = delay {
                self.uplink.send(now + delay, (newest, offset));
            }
        }
        self.passed = self.passed.max(newest);
    }

    fn run_server_until(&mut self, now: Micros, observer: &mut impl Observer) {
        while let Some((arrival, (number, made_with))) = self.uplink.receive(now) {
            let is_overtaken = std::mem::replace(&mut self.last_arrived, number) > number;
            let Some(slack) = self
                .response
                .reported(self.due(number) - arrival, is_overtaken)
            else {
                continue;
            };
            let fate = Fate::of(slack, &self.timing);
            observer.command(self.due(number), fate);
            if self.scored.contains(&number) {
                self.score.count(fate);
            }
            let ours = self
                .server
                .handle_input(ServerTime::ZERO + arrival, number.get(), slack);
            let hint = ours.map_or(self.response.own_hint(slack, self.timing.quantum), |hint| {
                hint.value
            });
            let sent = arrival + self.response.lag;
            if let Some(delay) = self.down.delay(sent) {
                self.downlink.send(sent + delay, (hint, made_with));
            }
            if let Some(mut decision) = self.server.decision() {
                decision.target += self.first_offset - Offset::ZERO;
                decision.need += self.first_offset - Offset::ZERO;
                observer.tick(arrival, &decision);
            }
            self.report(observer);
        }
    }

    fn report(&mut self, observer: &mut impl Observer) {
        while let Some(event) = self.server.poll_event() {
            observer.event(event);
        }
    }
}
