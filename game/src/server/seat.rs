//! One player in a match: its session and its body.

use slackline_session::{Config, Policies, ServerSession, Step, Tick};
use slackline_throttle::{Micros, ServerTime, Timing};

use super::host::{ClientId, Commit, Host, Source};
use crate::arena::Body;
use crate::input::Input;
use crate::wire::AimedInput;

pub(super) struct Seat {
    pub client: ClientId,
    pub session: ServerSession<AimedInput>,
    /// As committed.
    pub body: Body,
    /// An idle player keeps the aim and stance of this.
    last_input: Input,
}

impl Seat {
    pub fn new(client: ClientId, config: &Config, policies: &Policies, now: ServerTime) -> Self {
        Self {
            client,
            session: ServerSession::new(config, policies, now),
            body: Body::default(),
            last_input: Input::default(),
        }
    }

    /// Runs the session's tick, and has `simulate` apply each step to the body.
    pub fn tick(
        &mut self,
        tick: Tick,
        host: &mut impl Host,
        mut simulate: impl FnMut(&mut Body, AimedInput),
    ) {
        self.session.handle_tick(tick);
        while let Some((number, step)) = self.session.poll_step() {
            let (command, source) = match step {
                Step::Received { command, arrival } => (command, Source::Player { arrival }),
                Step::Repeated(command) => (command, Source::Predicted),
                Step::Idle => {
                    let input = self.last_input.still();
                    (
                        AimedInput {
                            input,
                            ..AimedInput::default()
                        },
                        Source::StandingStill,
                    )
                }
            };
            self.last_input = command.input;
            simulate(&mut self.body, command);
            let commit = Commit {
                number,
                input: command.input,
                source,
                at: tick.time,
                body: self.body,
            };
            host.committed(self.client, &commit);
        }
        self.report(host);
    }

    /// Hands the session's events to the host.
    pub fn report(&mut self, host: &mut impl Host) {
        while let Some(event) = self.session.poll_event() {
            host.event(self.client, event);
        }
    }

    /// The input with which others see the player go on while its commands are missing.
    pub fn extrapolation(&self) -> Input {
        self.session
            .extrapolation()
            .map_or(self.last_input.still(), |it| it.input)
    }

    /// How long after something happens the player's reaction can first take effect: the time from
    /// the newest snapshot that the client has to the slot that it is about to fill.
    pub fn lag(&self, timing: &Timing) -> Micros {
        match (self.session.ack(), self.session.snapshot_ack()) {
            // The bound keeps a false ack from overflowing what is computed from the lag.
            (Some(ack), Some(tick @ 0..0x100_0000_0000)) => {
                timing.due(ack) - timing.tick_time(tick)
            }
            _ => Micros::ZERO,
        }
    }
}
