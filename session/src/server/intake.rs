//! Packets coming in to a server session.

use slackline_rows::RecordedPacket;
use slackline_throttle::{CommandNumber, Insert, Micros, MinDelay, Packet, ServerTime};

use super::blame::{Blame, Delivery};
use super::causes::{Sample, Split};
use super::sequence::Order;
use super::session::{Phase, ServerSession};
use crate::codec::Encode;
use crate::{Command, Event, Header, InputPacket, Probe, Rejected, Stamped, Warning};

impl<C: Command> ServerSession<C> {
    /// Takes a packet from the client. Stamp `arrival` when the packet comes, not when a tick
    /// reads it, and give packets in that order.
    ///
    /// # Errors
    /// As [`handle_packet`](Self::handle_packet), and if it cannot be decoded.
    pub fn handle_datagram(&mut self, arrival: ServerTime, bytes: &[u8]) -> Result<(), Rejected>
    where
        C: Encode,
    {
        let mut decoded = std::mem::take(&mut self.decoded);
        let packet = InputPacket::decode(bytes, &mut decoded, C::decode).map_err(Rejected::from);
        let result = packet.and_then(|packet| self.handle_packet(arrival, &packet));
        self.decoded = decoded;
        result
    }

    /// As [`handle_datagram`](Self::handle_datagram), for a packet that the game has decoded.
    /// A duplicate, or a packet from an earlier epoch, is dropped with no error.
    ///
    /// # Errors
    /// If the packet is refused. Count or log that, and carry on.
    pub fn handle_packet(
        &mut self,
        arrival: ServerTime,
        packet: &InputPacket<'_, C>,
    ) -> Result<(), Rejected> {
        self.made_with.clear();
        self.detect_hitch(arrival);
        let (sent, packets) = match packet {
            InputPacket::Probe(probe) => (probe.sent, 1),
            InputPacket::Commands(header, _) => (
                header.sent,
                self.meter.sequences.packets_up_to(header.sequence),
            ),
        };
        if let Some(guard) = &mut self.guard {
            if self.units.differ([arrival.get(), sent.get()]) {
                return Err(Rejected::ClockUnit);
            }
            if !guard.admit(arrival, packets) {
                return Err(Rejected::TooMany);
            }
        }
        match packet {
            InputPacket::Probe(probe) => self.handle_probe(arrival, probe),
            InputPacket::Commands(header, commands) => {
                self.handle_commands(arrival, header, commands, packets == 1)?;
            }
        }
        Ok(())
    }

    /// How many commands of the packet just given to [`handle_packet`](Self::handle_packet) were
    /// new and were taken. They are its last ones.
    pub fn accepted(&self) -> usize {
        self.made_with.len()
    }

    fn handle_probe(&mut self, arrival: ServerTime, probe: &Probe) {
        self.is_revision_acked |= probe.revision == self.revision;
        let delay = arrival - probe.sent;
        if probe.epoch > self.epoch {
            // The client is about to set its clock in one step, so its past no longer applies.
            self.epoch = probe.epoch;
            self.phase = Phase::Probing {
                since: arrival,
                min_delay: delay,
            };
            self.too_early = None;
            self.meter.slots.settle_as_away();
            self.meter.slots.counters.resyncs += u32::from(self.meter.has_begun());
            self.meter.offset = None;
            self.buffer.restart(self.next_due);
            self.last_command = None;
            self.throttle.resync();
            self.min_delay = MinDelay::default();
            self.causes.resync();
            self.guard.iter_mut().for_each(|guard| guard.resync());
        } else if let Phase::Probing { min_delay, .. } = &mut self.phase
            && probe.epoch == self.epoch
        {
            *min_delay = delay.min(*min_delay);
        }
    }

    /// `follows_on` says that no packet is missing just before this one.
    fn handle_commands(
        &mut self,
        arrival: ServerTime,
        header: &Header,
        commands: &[Stamped<C>],
        follows_on: bool,
    ) -> Result<(), Rejected> {
        let (first, ack) = match self.phase {
            _ if header.epoch < self.epoch => return Ok(()),
            Phase::Probing { .. } if header.epoch == self.epoch => (header.first, header.first),
            Phase::Playing { first, ack } if header.epoch == self.epoch => (first, ack),
            _ => return Err(Rejected::NotSynced),
        };
        let end = header.first + commands.len() as i64;
        let guard = self.guard.as_mut();
        if let Some(cheat) = guard.and_then(|guard| guard.check(&self.timing, arrival, header, end))
        {
            self.emit(Event::Flagged(cheat));
        }
        let last_allowed = self.timing.command_at(arrival + self.timing.max_lead);
        if end - last_allowed > 1 {
            let too_early = (end - last_allowed - 1).min(commands.len() as i64);
            let refused = &mut self.meter.slots.counters.refused;
            *refused = refused.saturating_add(too_early as u32);
            self.too_early = Some((self.too_early.map_or(arrival, |(first, _)| first), arrival));
            return Err(Rejected::TooEarly);
        }
        self.too_early = None;
        let order = self.meter.sequences.insert(header.sequence);
        if order == Order::Duplicate {
            return Ok(());
        }
        self.phase = Phase::Playing {
            first,
            ack: ack.max(end),
        };
        self.measure(arrival, header, order);

        let first_new = ack.clamp(header.first, end);
        let new = &commands[(first_new - header.first) as usize..];
        if !new.is_empty() && header.revision == self.revision {
            let deadline = self.timing.due(end + -1);
            self.meter
                .command_sent(header.sent + header.offset - deadline);
        }
        self.made_with.extend(new.iter().map(|it| it.made_with));
        let packet = Packet::new(header.sent, header.offset, first_new, &self.made_with);
        self.throttle.receive(arrival, &packet);

        let left = header.sent + header.offset;
        if order == Order::Newest {
            let sample = Sample {
                header,
                arrival,
                wait: (left - self.timing.due(first_new)).max(Micros::ZERO),
                follows_on,
                in_hitch: self.is_in_hitch(arrival),
            };
            let window = self.meter.decision.and_then(|decision| decision.window);
            self.causes.packet(&sample, window, &self.timing);
        }

        let delay = arrival - header.sent;
        let delivery = Delivery {
            left: follows_on.then_some(left),
            arrival,
            excess_delay: delay - self.min_delay.update(arrival - ServerTime::ZERO, delay),
            hitch: self.hitch,
        };
        for (index, stamped) in (0..).zip(new) {
            self.insert(header, &delivery, first_new + index, stamped);
        }
        // Whatever is still missing before `end` was dropped by the client, and will never come.
        self.meter.slots.settle_before(end, Blame::Network);
        Ok(())
    }

    /// Whether a stall of the server has spoiled this arrival time.
    fn is_in_hitch(&self, arrival: ServerTime) -> bool {
        self.hitch.is_some_and(|hitch| arrival <= hitch.until)
    }

    /// Counts, checks and records a packet that was accepted.
    fn measure(&mut self, arrival: ServerTime, header: &Header, order: Order) {
        let in_hitch = self.is_in_hitch(arrival);
        self.meter.packet(arrival, header, order, in_hitch);
        if order == Order::Newest {
            self.snapshot_ack = header.snapshot_ack;
            // Totals from under earlier settings belong to an interval that has closed.
            if header.revision == self.revision {
                self.is_revision_acked = true;
                self.meter.world_totals(arrival, header.world);
            }
        }
        // A loop that reads its socket once a tick does so just before the tick, or just after it.
        let tick = self.timing.tick;
        let is_on_tick =
            arrival >= self.ticks.next_tick() || arrival <= self.last_tick_ran + tick / 16;
        if !in_hitch && self.stamps.packet(is_on_tick, arrival - header.sent, tick) {
            self.warn(Warning::StampedOnTick);
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.packet(RecordedPacket {
                sequence: header.sequence,
                sent_us: header.sent.get(),
                arrival_us: Some(arrival.get()),
                offset_us: header.offset.get(),
                epoch: self.epoch,
            });
        }
    }

    fn insert(
        &mut self,
        header: &Header,
        delivery: &Delivery,
        number: CommandNumber,
        stamped: &Stamped<C>,
    ) {
        let (slots, command) = (&mut self.meter.slots, &stamped.command);
        let (due, arrival) = (self.timing.due(number), delivery.arrival);
        if arrival > due {
            let blame = delivery.blame(due, stamped.stall);
            slots.arrived_late(number, blame, number < self.next_due);
        }
        // A command that is handed over after its tick has run is starved, whatever its stamp.
        let split = if arrival <= due && number >= self.next_due {
            let wait = header.sent + header.offset - due;
            self.causes.split(due - arrival, header.offset, wait)
        } else {
            Split::default()
        };
        let inserted = self
            .buffer
            .insert(arrival, number, (command.clone(), arrival, split));
        if let Insert::Discarded { guess } = inserted {
            let was_right = match guess {
                Some((guess, ..)) => guess.repeated().same_effect(command),
                None => command.is_idle(),
            };
            slots.counters.discarded += 1;
            slots.counters.mispredictions += u32::from(!was_right);
        }
    }
}
