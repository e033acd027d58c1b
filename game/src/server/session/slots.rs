//! A client's slots coming due, and the end of each tick.

use slackline_rows::RecordedTick;
use slackline_throttle::{CommandNumber, Fate, Micros, ServerTime, Step};

use super::{Phase, Session};
use crate::arena::Body;
use crate::input::Input;
use crate::server::clock::Hitch;
use crate::server::{Commit, Host, Source};
use crate::snapshot::Seen;

impl Session {
    /// Goes on from the tick at `at`, dropping the slots that a long stall has passed by.
    pub fn skip_to(&mut self, at: ServerTime) {
        let next = self.timing.command_at(at).max(self.next_due);
        match self.phase {
            _ if !self.meter.has_begun() => {}
            Phase::Playing { .. } => self.meter.ledger.skipped(next - self.next_due),
            _ => self.meter.ledger.away(next - self.next_due),
        }
        self.next_due = next;
        self.buffer.restart(next);
    }

    /// Commits every slot that is ready on the tick at `at`. `simulate` takes its input, with the
    /// picture that a shot in it was aimed at, and gives the body that results.
    pub fn commit(
        &mut self,
        at: ServerTime,
        host: &mut impl Host,
        mut simulate: impl FnMut(Input, Seen) -> Body,
    ) {
        while let Some(step) = self.buffer.poll(at) {
            let (number, input, source, seen) = match step {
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
                body: simulate(input, seen),
            };
            host.committed(self.id, &commit);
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

    /// From the newest snapshot that the client has to the slot that it is about to fill: how long
    /// after something happens the player's answer can first take effect.
    pub fn lag(&self) -> Micros {
        match (self.phase, self.baseline) {
            (Phase::Playing { wanted, .. }, Some(tick)) if (0..1 << 40).contains(&tick) => {
                self.timing.due(wanted) - (ServerTime::ZERO + self.timing.tick * tick)
            }
            _ => Micros::ZERO,
        }
    }

    pub fn next_commit(&self) -> CommandNumber {
        self.buffer.next_commit()
    }

    /// Ends the tick at `at`: decides the target, records, and closes a window that is ripe.
    pub fn decide(&mut self, at: ServerTime, hitch: Option<Hitch>, host: &mut impl Host) {
        if let Some(hitch) = hitch {
            self.throttle.hitch(hitch.until);
        }
        let before = std::mem::replace(&mut self.meter.decision, self.throttle.tick(at));
        // A window with a hitch cut out of it may lack its peak. Only real news moves the target.
        if hitch.is_some_and(|hitch| at <= hitch.settled)
            && let (Some(before), Some(decision)) = (before, &mut self.meter.decision)
            && (decision.target - before.target).abs() <= self.timing.quantum * 2
        {
            (decision.target, decision.margin) = (before.target, before.target - decision.need);
        }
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
        if self.meter.ripen(at) {
            self.emit_window(at, host);
        }
    }
}
