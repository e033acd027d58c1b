//! A session, for a game with commands and packets of its own.

use slackline_throttle::{
    CommandNumber, Decision, Micros, Offset, PolicySpec, ServerTime, Throttle, Timing,
};

use super::{Reply, Session};
use crate::arena::Body;
use crate::guest::{Answer, Header, MAX_COMMANDS, Stamp};
use crate::input::Input;
use crate::server::clock::Clock;
use crate::server::{ClientId, Host, Policies, Refused, ServerConfig, Source};
use crate::snapshot::Seen;
use crate::wire::{Command, Commands, Probe};

/// What an arm sets, built off the tick so that taking it up allocates nothing.
pub struct Arm {
    policy: PolicySpec,
    deadline_pacing: bool,
    spare: Throttle,
}

impl Arm {
    /// For a session with this `timing`.
    pub fn new(timing: Timing, policy: PolicySpec, deadline_pacing: bool) -> Self {
        Self {
            spare: Throttle::new(timing, &policy),
            policy,
            deadline_pacing,
        }
    }
}

/// A slot to simulate for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The slot.
    pub number: CommandNumber,
    /// The command to run in it: its own, an earlier one to repeat, or none to stand still.
    pub command: Option<CommandNumber>,
}

/// One client with a tick clock of its own, so that sessions share nothing. Only
/// [`new`](Self::new) allocates.
pub struct GuestSession {
    session: Session,
    clock: Clock,
    commands: Vec<Command>,
    made_with: Vec<Offset>,
}

/// Commands stay with the guest. Each goes through the input buffer as its number, in the place of
/// the picture that one of ours is aimed at.
fn ticket(number: CommandNumber) -> Seen {
    Seen {
        from: number.get(),
        ..Seen::default()
    }
}

/// Passes on what a session reports, and turns its commits into slots.
struct Relay<'a, H, F> {
    host: &'a mut H,
    ticket: &'a std::cell::Cell<Seen>,
    run: F,
}

impl<H: Host, F: FnMut(Slot)> Host for Relay<'_, H, F> {
    fn send(&mut self, _: ClientId, _: &[u8]) {}

    fn exposure(&mut self, client: ClientId, at: ServerTime) {
        self.host.exposure(client, at);
    }

    fn committed(&mut self, _: ClientId, commit: &crate::Commit) {
        let command = CommandNumber::new(self.ticket.get().from);
        (self.run)(Slot {
            number: commit.number,
            command: (commit.source != Source::StandingStill).then_some(command),
        });
    }
}

impl GuestSession {
    /// Of `config` it reads the timing, the window and the hitch limit. The timing may be any that
    /// the throttle takes.
    pub fn new(config: &ServerConfig, now: ServerTime, policies: &Policies) -> Self {
        Self {
            session: Session::new(ClientId(0), config, now, policies),
            clock: Clock::new(config.timing.tick, config.hitch, now),
            commands: Vec::with_capacity(MAX_COMMANDS),
            made_with: Vec::with_capacity(MAX_COMMANDS),
        }
    }

    /// The longest time whose slots one call of [`tick`](Self::tick) commits.
    pub fn longest_tick(timing: &Timing) -> Micros {
        // A longer stall is skipped, and slots that were only extrapolated come on top.
        Micros::millis(1000) + timing.tick * 2 + timing.quantum * (timing.extrapolate + 2).into()
    }

    /// As [`Server::receive`](crate::Server::receive). Gives the first of the packet's commands
    /// that the guest must keep, with all after it; it has had the earlier ones.
    pub fn receive(
        &mut self,
        arrival: ServerTime,
        header: &Header,
        stamps: impl Iterator<Item = Stamp>,
        host: &mut impl Host,
    ) -> Result<Option<CommandNumber>, Refused> {
        self.notice_stall(arrival);
        let (epoch, revision, sent) = (header.epoch, self.session.revision, header.sent);
        if header.probe {
            let probe = Probe {
                epoch,
                revision,
                sent,
            };
            return self.session.probe(arrival, &probe, host).map(|()| None);
        }
        self.commands.clear();
        self.made_with.clear();
        for (nth, stamp) in (0..MAX_COMMANDS as i64).zip(stamps) {
            let [x, y] = stamp.action.to_le_bytes().map(u8::cast_signed);
            self.made_with.push(stamp.made_with);
            self.commands.push(Command {
                input: Input::moving(x, y),
                made_with: stamp.made_with,
                stall: stamp.stall,
                seen: ticket(header.first + nth),
            });
        }
        let head = Commands {
            epoch,
            revision,
            sequence: header.sequence,
            sent,
            offset: header.offset,
            first: header.first,
            ..Commands::default()
        };
        let before = self.wanted();
        let commands = (&self.commands[..], &self.made_with[..]);
        self.session
            .commands(arrival, &head, commands, self.clock.hitch, host)?;
        Ok((self.wanted() != before).then(|| before.unwrap_or(header.first).max(header.first)))
    }

    fn wanted(&self) -> Option<CommandNumber> {
        match self.session.phase {
            super::Phase::Playing { wanted, .. } => Some(wanted),
            _ => None,
        }
    }

    fn notice_stall(&mut self, now: ServerTime) {
        if self.clock.notice(now) {
            self.session.skip_to(self.clock.time(self.clock.next));
        }
    }

    /// As [`Server::tick`](crate::Server::tick): gives `run` each slot that is ready, and returns
    /// what to tell the client.
    pub fn tick(
        &mut self,
        now: ServerTime,
        host: &mut impl Host,
        mut run: impl FnMut(Slot),
    ) -> Option<Answer> {
        self.notice_stall(now);
        let first = self.clock.next;
        while self.clock.time(self.clock.next) <= now {
            let (at, ticket) = (self.clock.time(self.clock.next), &Default::default());
            let run = &mut run;
            self.session
                .commit(at, &mut Relay { host, ticket, run }, |_, seen| {
                    ticket.set(seen);
                    Body::default()
                });
            self.session.decide(at, self.clock.hitch, host);
            self.clock.next += 1;
        }
        let tick = (self.clock.next > first).then_some(self.clock.next - 1)?;
        let mut answer = Answer {
            deadline_pacing: self.session.policies.deadline_pacing,
            tick,
            ..Answer::default()
        };
        match self.session.reply(tick, self.clock.time(tick))? {
            Reply::Start(start) => {
                (answer.start, answer.epoch, answer.target) = (true, start.epoch, start.offset);
            }
            Reply::Update(update) => {
                (answer.epoch, answer.target) = (update.epoch, update.target);
                (answer.wanted, answer.resync) = (update.wanted, update.resync);
            }
        }
        Some(answer)
    }

    /// The slots that are due but not committed.
    pub fn pending(&self) -> u32 {
        self.session.outstanding().1
    }

    /// The last tick's decision.
    pub fn decision(&self) -> Option<Decision> {
        self.session.meter.decision
    }

    /// As [`Server::set_policies`](crate::Server::set_policies). What must be freed is left in `arm`.
    pub fn swap_arm(&mut self, now: ServerTime, arm: &mut Arm, host: &mut impl Host) {
        let session = &mut self.session;
        session.close(now, host);
        session.meter.change_policies();
        if arm.policy != session.policies.command {
            session.throttle.swap_policy(&mut arm.spare);
            std::mem::swap(&mut session.policies.command, &mut arm.policy);
        }
        session.policies.deadline_pacing = arm.deadline_pacing;
        session.exposed = false;
    }

    /// Hands over the open window.
    pub fn close(&mut self, now: ServerTime, host: &mut impl Host) {
        self.session.close(now, host);
    }
}
