//! A server session's ticks: slots come due, and the throttle decides.

use slackline_rows::RecordedTick;
use slackline_throttle::{CommandNumber, Fate, Micros, ServerTime, Step as Buffered};

use super::hitch::Hitch;
use super::session::{Phase, ServerSession};
use crate::{Command, Event, MAX_CATCH_UP, Step, Tick, Warning};

/// Feedback may wait through a catch-up, but not for this long.
const MAX_UNPOLLED: Micros = Micros::millis(2000);

impl<C: Command> ServerSession<C> {
    /// Runs a tick. Give the session the packets that have arrived first.
    ///
    /// A tick that runs late is a hitch, which is not held against the client's link.
    pub fn handle_tick(&mut self, tick: Tick) {
        self.detect_hitch(tick.now);
        // A packet that came during a long stall may have made this session skip fewer ticks than
        // the game's clock did. The steps of the others are dropped below, by no fault of the game's.
        let was_stalled = tick.now - self.last_tick_ran > MAX_CATCH_UP;
        self.last_tick_ran = tick.now;
        self.fates.clear();
        if self.owes_reply.is_none() {
            self.last_polled = tick.now;
        } else if tick.now - self.last_polled > MAX_UNPOLLED {
            self.warn(Warning::FeedbackNotPolled);
        }
        // This runs more than once only if the session was not given an earlier tick.
        while let Some(Tick { number, time, .. }) = self.ticks.poll(tick.time) {
            if self.config.one_step_per_tick && self.steps.pop_front().is_some() && !was_stalled {
                self.warn(Warning::StepsNotPolled);
            }
            let starved = self.run_due_slots(time);
            self.decide(time);
            self.record(time, starved);
            if self.meter.is_due(time) {
                self.close_interval(time);
            }
            self.owes_settings = !self.is_revision_acked;
            self.owes_reply = Some(number);
        }
    }

    /// The next slot to simulate. Poll after every tick: only about a second's steps are kept.
    pub fn poll_step(&mut self) -> Option<(CommandNumber, Step<C>)> {
        self.steps.pop_front()
    }

    /// The slots that came due on the last tick, and whether each one's command was on time.
    pub fn fates(&self) -> &[(CommandNumber, Fate)] {
        &self.fates
    }

    /// How many slots are due but still wait for their command. Extrapolate the player by that many
    /// quanta for others to see, and commit none of it.
    pub fn pending(&self) -> u32 {
        self.buffer.pending()
    }

    /// The command to extrapolate with; `None` if the player is idle.
    pub fn extrapolation(&self) -> Option<C> {
        self.last_command.as_ref().map(C::repeated)
    }

    /// The first slot that has had no step.
    pub fn next_step(&self) -> CommandNumber {
        self.buffer.next_commit()
    }

    /// Notes a hitch if the next tick is overdue at `now`, and drops the slots of skipped ticks.
    pub(super) fn detect_hitch(&mut self, now: ServerTime) {
        let due = self.ticks.next_tick();
        if !self.config.is_hitch(now - due) {
            return;
        }
        let hitch = Hitch::new(&self.config, due, now, self.hitch);
        self.hitch = Some(hitch);
        self.throttle.hitch(hitch.until);
        if self.ticks.skip_stale(now) {
            let next = self
                .timing
                .command_at(self.ticks.next_tick())
                .max(self.next_due);
            match self.phase {
                _ if !self.meter.has_begun() => {}
                Phase::Playing { .. } => self.meter.slots.skipped(next - self.next_due),
                _ => self.meter.slots.away(next - self.next_due),
            }
            self.next_due = next;
            self.buffer.restart(next);
        }
    }

    /// Queues a step for each slot that is ready, and says whether a command starved.
    fn run_due_slots(&mut self, now: ServerTime) -> bool {
        let mut starved = false;
        while let Some(buffered) = self.buffer.poll(now) {
            let (number, step) = match buffered {
                Buffered::Due { number, fate } => {
                    starved |=
                        self.count(now, number, fate) && !matches!(fate, Fate::OnTime { .. });
                    continue;
                }
                Buffered::Run {
                    number,
                    command: (command, arrival, split),
                } => {
                    split.add_to(&mut self.meter.slots.counters);
                    self.last_command = Some(command.clone());
                    (number, Step::Received { command, arrival })
                }
                Buffered::Repeat {
                    number,
                    command: (command, ..),
                } => {
                    let step = Step::Repeated(command.repeated());
                    self.last_command = Some(command);
                    (number, step)
                }
                Buffered::StandStill { number } => {
                    self.meter.slots.stood_still(number);
                    self.last_command = None;
                    (number, Step::Idle)
                }
            };
            if self.steps.len() == self.steps.capacity() {
                self.steps.pop_front();
                self.warn(Warning::StepsNotPolled);
            }
            self.steps.push_back((number, step));
        }
        starved
    }

    /// Counts a slot that came due, and says whether the client was playing in it.
    fn count(&mut self, now: ServerTime, number: CommandNumber, fate: Fate) -> bool {
        self.next_due = number + 1;
        match self.phase {
            Phase::Playing { first, ack } if number >= first => {
                self.meter.begin(now - self.timing.tick);
                if !std::mem::replace(&mut self.is_exposed, true) {
                    self.emit(Event::Exposed(now));
                }
                self.meter.slots.due(number, fate, number < ack);
                self.fates.push((number, fate));
                return true;
            }
            _ if self.meter.has_begun() => self.meter.slots.away(1),
            _ => {}
        }
        false
    }

    fn decide(&mut self, now: ServerTime) {
        let before = std::mem::replace(&mut self.meter.decision, self.throttle.tick(now));
        // The policy saw nothing during a hitch, so its window may lack a peak and its target dip.
        // Until it has recovered, only a change of more than two quanta moves the target.
        if self.hitch.is_some_and(|hitch| now <= hitch.recovered)
            && let (Some(before), Some(decision)) = (before, &mut self.meter.decision)
            && (decision.target - before.target).abs() <= self.timing.quantum * 2
        {
            decision.target = before.target;
            decision.margin = before.target - decision.need;
        }
    }

    fn record(&mut self, now: ServerTime, starved: bool) {
        let Some(recorder) = &mut self.recorder else {
            return;
        };
        recorder.now = now;
        if let Some((decision, offset)) = self.meter.decision.zip(self.meter.offset) {
            recorder.tick(RecordedTick {
                server_time_us: now.get(),
                signal_us: decision.signal.get(),
                window_us: decision.window.map(Micros::get),
                target_us: decision.target.get(),
                offset_us: offset.get(),
                starved,
            });
        }
    }
}
