//! A client's packets coming in.

use slackline_rows::RecordedPacket;
use slackline_throttle::{CommandNumber, Insert, Offset, Packet, ServerTime};

use super::{Held, Phase, Session};
use crate::server::blame::{Blame, LeastDelay, Trip};
use crate::server::clock::Hitch;
use crate::server::sequence::Order;
use crate::server::{Host, Refused};
use crate::wire::{Command, Commands, Probe};

impl Session {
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
}
