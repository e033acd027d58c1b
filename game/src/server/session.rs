//! One client on the server: its handshake, its commands coming in, and its slots coming due.

use slackline_rows::{RecordedPacket, RecordedTick};
use slackline_throttle::{
    CommandNumber, Fate, InputBuffer, Insert, Micros, Offset, Packet, ServerTime, Step, Throttle,
    Timing,
};

use super::blame::{Blame, LeastDelay, Trip};
use super::clock::Hitch;
use super::guard::Guard;
use super::meter::Meter;
use super::recorder::Recorder;
use super::sequence::Order;
use super::{ClientId, Commit, Host, Policies, Refused, ServerConfig, Source};
use crate::input::Input;
use crate::snapshot::Seen;
use crate::wire::{Command, Commands, Probe, Start, Update};

/// How long probes are gathered, so that one slow packet does not set the clock.
const PROBING: Micros = Micros::millis(48);
/// A clock starts this many quanta above the least delay of its probes.
const START_QUANTA: i64 = 2;
/// After this long with nothing but commands from too far ahead, the client must set its clock anew.
const RUNAWAY: Micros = Micros::millis(250);

/// A command in the input buffer.
#[derive(Clone, Copy)]
struct Held {
    input: Input,
    seen: Seen,
    arrival: ServerTime,
}

#[derive(Clone, Copy)]
enum Phase {
    Connected,
    Probing {
        since: ServerTime,
        least: Offset,
    },
    /// Slots count from `first`, and the commands before `wanted` have come.
    Playing {
        first: CommandNumber,
        wanted: CommandNumber,
    },
}

/// What a tick has to tell the client.
pub(super) enum Reply {
    Start(Start),
    Update(Update),
}

pub(super) struct Session {
    id: ClientId,
    timing: Timing,
    pub policies: Policies,
    /// The world policy's text, kept so that sending it does not allocate.
    pub world_policy: String,
    pub revision: u32,
    pub revision_acknowledged: bool,
    /// The tick of the newest snapshot that the client has.
    pub baseline: Option<i64>,
    epoch: u32,
    phase: Phase,
    /// The first and last arrival of an unbroken run of packets from too far ahead.
    runaway: Option<(ServerTime, ServerTime)>,
    exposed: bool,
    next_due: CommandNumber,
    /// Whether a slot has starved since the last decision.
    starved: bool,
    last_input: Input,
    buffer: InputBuffer<Held>,
    throttle: Throttle,
    least_delay: LeastDelay,
    guard: Guard,
    meter: Meter,
    recorder: Option<Recorder>,
}

impl Session {
    pub fn new(id: ClientId, config: &ServerConfig, now: ServerTime, policies: &Policies) -> Self {
        let timing = config.timing;
        let next_due = timing.command_at(now) + 1;
        Self {
            id,
            timing,
            policies: policies.clone(),
            world_policy: policies.world.to_string(),
            revision: 1,
            revision_acknowledged: false,
            baseline: None,
            epoch: 0,
            phase: Phase::Connected,
            runaway: None,
            exposed: false,
            next_due,
            starved: false,
            last_input: Input::default(),
            buffer: InputBuffer::new(timing, next_due),
            throttle: Throttle::new(timing, &policies.command),
            least_delay: LeastDelay::default(),
            guard: Guard::new(now),
            meter: Meter::new(config, now),
            recorder: None,
        }
    }

    pub fn set_policies(&mut self, now: ServerTime, policies: &Policies, host: &mut impl Host) {
        self.close(now, host);
        self.meter.change_policies();
        // A policy that stays keeps what it has learned.
        if policies.command != self.policies.command {
            self.throttle.set_policy(&policies.command);
        }
        self.policies = policies.clone();
        self.world_policy = policies.world.to_string();
        self.revision += 1;
        self.revision_acknowledged = false;
        self.exposed = false;
    }

    pub fn set_recording(&mut self, on: bool, host: &mut impl Host) {
        if on {
            self.recorder.get_or_insert_with(Recorder::new);
        } else {
            self.flush_recording(host);
            self.recorder = None;
        }
    }

    fn flush_recording(&mut self, host: &mut impl Host) {
        if let Some(recorder) = &mut self.recorder {
            recorder.flush(&mut |packet| host.recorded_packet(self.id, packet));
        }
    }

    /// Closes the open window with everything that has come due in it.
    pub fn close(&mut self, now: ServerTime, host: &mut impl Host) {
        self.meter.ledger.settle_now();
        self.emit_window(now, host);
    }

    fn emit_window(&mut self, now: ServerTime, host: &mut impl Host) {
        if let Some(window) = self.meter.close(now, self.guard.is_flagged()) {
            host.window(self.id, &window);
        }
    }

    pub fn probe(
        &mut self,
        arrival: ServerTime,
        probe: &Probe,
        host: &mut impl Host,
    ) -> Result<(), Refused> {
        if !self.guard.admit(arrival, 1) {
            return Err(Refused::TooMany);
        }
        self.revision_acknowledged |= probe.revision == self.revision;
        let delay = arrival - probe.sent;
        if probe.epoch > self.epoch {
            self.epoch = probe.epoch;
            self.phase = Phase::Probing {
                since: arrival,
                least: delay,
            };
            self.runaway = None;
            self.meter.ledger.settle_as_away();
            self.meter.ledger.counters.resyncs += u32::from(self.meter.has_begun());
            self.meter.offset = None;
            self.buffer.restart(self.next_due);
            self.last_input = self.last_input.still();
            self.throttle.resync();
            self.least_delay = LeastDelay::default();
            self.guard.resync();
            self.flush_recording(host);
        } else if let Phase::Probing { least, .. } = &mut self.phase
            && probe.epoch == self.epoch
        {
            *least = delay.min(*least);
        }
        Ok(())
    }

    /// Takes a packet of commands; `made_with` holds each one's offset.
    pub fn commands(
        &mut self,
        arrival: ServerTime,
        head: &Commands,
        (commands, made_with): (&[Command], &[Offset]),
        hitch: Option<Hitch>,
        host: &mut impl Host,
    ) -> Result<(), Refused> {
        let advance = self.meter.sequences.advance(head.sequence);
        if !self.guard.admit(arrival, advance) {
            return Err(Refused::TooMany);
        }
        let (first, wanted) = match self.phase {
            _ if head.epoch != self.epoch => return Ok(()),
            Phase::Connected => return Ok(()),
            Phase::Probing { .. } => (head.first, head.first),
            Phase::Playing { first, wanted } => (first, wanted),
        };
        let end = head.first + commands.len() as i64;
        if let Some(cheat) = self.guard.check(&self.timing, arrival, head, end) {
            host.flagged(self.id, cheat);
        }
        let lead = |number| self.timing.due(number) - arrival;
        if lead(end + -1) > self.timing.max_lead {
            let early = (0..commands.len() as i64)
                .filter(|&nth| lead(head.first + nth) > self.timing.max_lead);
            let refused = &mut self.meter.ledger.counters.refused;
            *refused = refused.saturating_add(early.count() as u32);
            self.runaway = Some((self.runaway.map_or(arrival, |(since, _)| since), arrival));
            return Err(Refused::TooEarly);
        }
        self.runaway = None;
        let order = self.meter.sequences.note(head.sequence);
        if order == Order::Duplicate {
            return Ok(());
        }
        self.phase = Phase::Playing {
            first,
            wanted: wanted.max(end),
        };
        self.measure(arrival, head, order, hitch, host);
        self.throttle.receive(
            arrival,
            &Packet::new(head.sent, head.offset, head.first, made_with),
        );
        let trip = Trip {
            left: (advance == 1).then(|| head.sent + head.offset),
            arrival,
            held_up: self.least_delay.excess(arrival, arrival - head.sent),
            hitch,
        };
        for (nth, command) in commands.iter().enumerate() {
            let number = head.first + nth as i64;
            if number >= wanted {
                self.insert(&trip, number, command);
            }
        }
        self.meter.ledger.settle_before(end, Blame::Network);
        Ok(())
    }

    fn measure(
        &mut self,
        arrival: ServerTime,
        head: &Commands,
        order: Order,
        hitch: Option<Hitch>,
        host: &mut impl Host,
    ) {
        if let Some(hitch) = hitch {
            self.throttle.hitch(hitch.until);
        }
        self.meter.packet(
            arrival,
            head,
            order,
            hitch.is_some_and(|hitch| arrival <= hitch.until),
        );
        if order == Order::Newest {
            self.baseline = head.snapshot;
            // A report made under earlier settings belongs to a window that has closed.
            if head.revision == self.revision {
                self.revision_acknowledged = true;
                self.meter.report(arrival, head.report);
            }
        }
        if let Some(recorder) = &mut self.recorder {
            let mut packet = RecordedPacket::new(
                head.sequence,
                head.sent.get(),
                Some(arrival.get()),
                head.offset.get(),
            );
            packet.epoch = self.epoch;
            recorder.packet(packet, &mut |packet| host.recorded_packet(self.id, packet));
        }
    }

    fn insert(&mut self, trip: &Trip, number: CommandNumber, command: &Command) {
        let ledger = &mut self.meter.ledger;
        let (due, arrival) = (self.timing.due(number), trip.arrival);
        if arrival > due {
            let blame = trip.blame(due, command.stall);
            ledger.arrived_late(number, blame, number < self.next_due);
        }
        let held = Held {
            input: command.input,
            seen: command.seen,
            arrival,
        };
        if let Insert::Discarded { guess } = self.buffer.insert(arrival, number, held) {
            let guess = guess.map_or(self.last_input.still(), |guess| guess.input.held());
            ledger.counters.discarded += 1;
            ledger.counters.mispredictions += u32::from(!guess.acts_like(command.input));
        }
    }

    /// Goes on from the tick at `at`, dropping the slots that a long stall has passed by.
    pub fn skip_to(&mut self, at: ServerTime) {
        let next = self.timing.command_at(at).max(self.next_due);
        if matches!(self.phase, Phase::Playing { .. }) && self.meter.has_begun() {
            self.meter.ledger.skipped(next - self.next_due);
        }
        self.next_due = next;
        self.buffer.restart(next);
    }

    /// The next slot to simulate on the tick at `at`, with the picture that a shot in it was aimed at.
    pub fn poll(&mut self, at: ServerTime, host: &mut impl Host) -> Option<(Commit, Seen)> {
        loop {
            let (number, input, source, seen) = match self.buffer.poll(at)? {
                Step::Due { number, fate } => {
                    self.count(at, number, fate, host);
                    continue;
                }
                Step::Run { number, command } => (
                    number,
                    command.input,
                    Source::Player {
                        arrival: command.arrival,
                    },
                    command.seen,
                ),
                Step::Repeat { number, command } => (
                    number,
                    command.input.held(),
                    Source::Predicted,
                    command.seen,
                ),
                Step::StandStill { number } => {
                    self.meter.ledger.stood_still(number);
                    (
                        number,
                        self.last_input.still(),
                        Source::StandingStill,
                        Seen::default(),
                    )
                }
                _ => continue,
            };
            self.last_input = input;
            let commit = Commit {
                number,
                input,
                source,
                at,
            };
            host.committed(self.id, &commit);
            return Some((commit, seen));
        }
    }

    fn count(&mut self, at: ServerTime, number: CommandNumber, fate: Fate, host: &mut impl Host) {
        self.next_due = number + 1;
        match self.phase {
            Phase::Playing { first, wanted } if number >= first => {
                self.meter.begin(at - self.timing.tick);
                if !std::mem::replace(&mut self.exposed, true) {
                    host.exposure(self.id, at);
                }
                self.starved |= !matches!(fate, Fate::OnTime { .. });
                self.meter.ledger.due(number, fate, number < wanted);
            }
            _ if self.meter.has_begun() => self.meter.ledger.away(1),
            _ => {}
        }
    }

    /// The input to extrapolate with, and the slots that are due but not committed.
    pub fn outstanding(&self) -> (Input, u32) {
        (self.last_input.held(), self.buffer.pending())
    }

    pub fn next_commit(&self) -> CommandNumber {
        self.buffer.next_commit()
    }

    /// Ends the tick at `at`: decides the target, records, and closes a window that is ripe.
    pub fn decide(&mut self, at: ServerTime, hitch: Option<Hitch>, host: &mut impl Host) {
        if let Some(hitch) = hitch {
            self.throttle.hitch(hitch.until);
        }
        self.meter.decision = self.throttle.tick(at);
        let starved = std::mem::take(&mut self.starved);
        if let Some(recorder) = &mut self.recorder {
            recorder.tick(at, &mut |packet| host.recorded_packet(self.id, packet));
            if let Some((decision, offset)) = self.meter.decision.zip(self.meter.offset) {
                let mut tick = RecordedTick::default();
                tick.server_time_us = at.get();
                tick.signal_us = decision.signal.get();
                tick.window_us = decision.window.map(Micros::get);
                tick.target_us = decision.target.get();
                tick.offset_us = offset.get();
                tick.starved = starved;
                host.recorded_tick(self.id, &tick);
            }
        }
        if self.meter.is_ripe(at) {
            self.emit_window(at, host);
        }
    }

    pub fn reply(&self, tick: i64, at: ServerTime) -> Option<Reply> {
        let resync = self
            .runaway
            .is_some_and(|(since, last)| last - since >= RUNAWAY);
        let update = |target, wanted| {
            Reply::Update(Update {
                epoch: self.epoch,
                tick,
                target,
                wanted,
                resync,
            })
        };
        match self.phase {
            Phase::Connected => None,
            Phase::Probing { least, .. } if resync => Some(update(least, self.next_due)),
            Phase::Probing { since, least } => (at - since >= PROBING).then(|| {
                Reply::Start(Start {
                    epoch: self.epoch,
                    offset: least + self.timing.quantum * START_QUANTA,
                })
            }),
            Phase::Playing { wanted, .. } => {
                let target = self
                    .meter
                    .decision
                    .map(|decision| decision.target)
                    .or(self.meter.offset)?;
                Some(update(target, wanted))
            }
        }
    }
}
