//! A run of the session's two halves on a simulated link.

use std::ops::RangeInclusive;

use slackline_session::{
    ClientSession, Config, Feedback, Header, InputPacket, Policies, ServerSession, Tick, TickClock,
};
use slackline_throttle::{
    ClientTime, CommandClock, CommandNumber, Micros, Offset, Pacing, PolicySpec, ServerTime, Timing,
};

use super::{Observer, RunError, Score, Settings};
use crate::{DelayLine, OneWay};

/// Packets in flight each way. That is over ten minutes at the highest frame rate.
pub(super) const MAX_IN_FLIGHT: usize = 1 << 22;

/// See [`Runner`](super::Runner), which documents the methods.
pub(super) struct EmbeddedRun {
    timing: Timing,
    pacing: Pacing,
    client: ClientSession<()>,
    server: ServerSession<()>,
    ticks: TickClock,
    /// Each packet as its header and the end of its commands. Those stay in the client until they
    /// are acked, so they are not copied.
    uplink: DelayLine<(Header, CommandNumber), ServerTime>,
    downlink: DelayLine<Feedback, ClientTime>,
    down: OneWay,
    ceiling: Offset,
    last_frame: Micros,
    pub scored: RangeInclusive<CommandNumber>,
    pub score: Score,
}

impl EmbeddedRun {
    pub fn new(policy: &PolicySpec, settings: &Settings, floor: Micros) -> Result<Self, RunError> {
        let ceiling = settings.ceiling(floor);
        let mut timing = settings.timing;
        // No command that the client can make is too early.
        timing.max_lead = (ceiling - Offset::ZERO) + timing.quantum * 3 + timing.tick;
        let config = Config::new(timing)?.with_interval(settings.interval)?;
        let mut policies = Policies::new(policy.clone());
        policies.deadline_pacing = settings.pacing == Pacing::Deadline;
        let offset = settings.first_offset(floor);
        let (server, client, ticks) = ServerSession::in_sync(&config, &policies, offset);
        Ok(Self {
            timing,
            pacing: settings.pacing,
            client,
            server,
            ticks,
            uplink: DelayLine::new(MAX_IN_FLIGHT),
            downlink: DelayLine::new(MAX_IN_FLIGHT),
            down: settings.down(floor),
            ceiling,
            last_frame: Micros::ZERO,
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
        let now = now.max(self.last_frame);
        if self.pacing == Pacing::Frame {
            self.last_frame = now;
            self.run_server_until(now, observer);
            self.send(now, link(now), observer);
            return;
        }
        loop {
            let deadline = self.clock().next_deadline() - ClientTime::ZERO;
            if deadline >= now {
                break;
            }
            // The deadline was computed for the old target, so a new one applies only after it.
            self.send(deadline, link(deadline), observer);
            self.run_server_until(deadline, observer);
        }
        self.last_frame = now;
    }

    pub fn finish(mut self, end: Micros, observer: &mut impl Observer) -> Score {
        self.run_server_until(end + self.timing.tick, observer);
        self.server.close(ServerTime::ZERO + end);
        self.report(observer);
        self.score
    }

    fn clock(&self) -> &CommandClock {
        self.client.clock().expect("a replay's client never stops")
    }

    /// Runs the server's ticks before `now`, and gives the client the feedback that has reached it.
    fn run_server_until(&mut self, now: Micros, observer: &mut impl Observer) {
        while self.ticks.next_tick() < ServerTime::ZERO + now
            && let Some(tick) = self.ticks.poll(self.ticks.next_tick())
        {
            self.tick(tick, observer);
        }
        let now = ClientTime::ZERO + now;
        while let Some((_, feedback)) = self.downlink.receive(now) {
            let taken = self.client.handle_feedback(now, &feedback);
            taken.expect("a replay's client refuses no update");
        }
        let target = self.clock().target();
        self.client.steer(target.clamp(Offset::ZERO, self.ceiling));
    }

    fn send(&mut self, now: Micros, delay: Option<Micros>, observer: &mut impl Observer) {
        let first_made = self.clock().next_command();
        let advance = self.client.advance(ClientTime::ZERO + now, |_| ());
        let Some(InputPacket::Commands(header, commands)) = self.client.poll_packet() else {
            unreachable!("a replay's client sends commands after every advance");
        };
        if let Some(delay) = delay {
            let end = header.first + commands.len() as i64;
            self.uplink
                .send(ServerTime::ZERO + now + delay, (header, end));
        }
        observer.packet(now, header.offset, delay);

        let is_scored = self.scored.contains(&first_made);
        self.score.count_move(now, header.offset, is_scored);
        if advance.count > 0 {
            let due = self.timing.due(first_made) - ServerTime::ZERO;
            self.score
                .count_input([now, self.last_frame], due, is_scored);
        }
    }

    fn tick(&mut self, tick: Tick, observer: &mut impl Observer) {
        while let Some((arrival, (header, end))) = self.uplink.receive(tick.time) {
            let (first, unacked) = self.client.unacked();
            let first = first.min(end);
            let commands = &unacked[..(end - first) as usize];
            let packet = InputPacket::Commands(Header { first, ..header }, commands);
            let taken = self.server.handle_packet(arrival, &packet);
            taken.expect("a replay's server refuses no packet");
        }
        self.server.handle_tick(tick);
        for &(number, fate) in self.server.fates() {
            observer.command(self.timing.due(number) - ServerTime::ZERO, fate);
            if self.scored.contains(&number) {
                self.score.count(fate);
            }
        }
        let time = tick.time - ServerTime::ZERO;
        if let Some(decision) = self.server.decision() {
            observer.tick(time, &decision);
        }
        if let (Some(feedback), Some(delay)) = (self.server.poll_feedback(), self.down.delay(time))
        {
            self.downlink
                .send(ClientTime::ZERO + time + delay, feedback);
        }
        self.report(observer);
    }

    fn report(&mut self, observer: &mut impl Observer) {
        while let Some(event) = self.server.poll_event() {
            observer.event(event);
        }
    }
}
