//! One client's state on the server, its policies, and the feedback that it is sent.

use std::{collections::VecDeque, sync::Arc};

use slackline_throttle::{
    CommandNumber, Decision, Fate, InputBuffer, Micros, MinDelay, Offset, ServerTime, Throttle,
    Timing,
};

use super::{
    causes::{Causes, Split},
    guard::Guard,
    hitch::Hitch,
    meter::Meter,
    recorder::Recorder,
    stamp_check::StampCheck,
};
use crate::codec::Writer;
use crate::event::push_event;
use crate::{
    ClientSession, Command, Config, Event, Feedback, MAX_COMMANDS, Policies, Settings, Stamped,
    Start, Step, TickClock, UnitCheck, Update, Warning,
};

/// How long probes are gathered, so that one slow packet does not set the clock.
const PROBING: Micros = Micros::millis(48);
/// A clock starts this many quanta above the min delay of its probes.
const START_QUANTA: i64 = 2;
/// After this long with only packets that are too early, the client is told to sync again.
const MAX_TOO_EARLY: Micros = Micros::millis(250);

/// The server's half of one connection: input buffer, throttle and counters.
///
/// 1. Give it each packet as it arrives, with [`handle_datagram`](Self::handle_datagram).
/// 2. For each tick of a [`TickClock`], call [`handle_tick`](Self::handle_tick), and then until
///    each returns `None`:
///    - [`poll_step`](Self::poll_step), and simulate the step;
///    - [`poll_transmit`](Self::poll_transmit), and send the bytes, unreliably;
///    - [`poll_event`](Self::poll_event), and store or log the event.
/// 3. When the client leaves, call [`close`](Self::close) and poll the last events.
///
/// Steps 1 and 2 never allocate. A game with its own serialisation uses
/// [`handle_packet`](Self::handle_packet) and [`poll_feedback`](Self::poll_feedback). The
/// [crate's page](crate) has an example.
pub struct ServerSession<C> {
    pub(super) config: Config,
    /// The config's timing with this player's slew and prediction rule.
    pub(super) timing: Timing,
    policies: Policies,
    world_policy: Arc<str>,
    pub(super) revision: u32,
    pub(super) is_revision_acked: bool,
    pub(super) snapshot_ack: Option<i64>,

    pub(super) epoch: u32,
    pub(super) phase: Phase,
    /// The first and last arrival in an unbroken run of packets that were too early.
    pub(super) too_early: Option<(ServerTime, ServerTime)>,
    /// Mirrors the game's tick clock, so that a packet can reveal a stall before the next tick does.
    pub(super) ticks: TickClock,
    /// When the last tick really ran.
    pub(super) last_tick_ran: ServerTime,
    pub(super) hitch: Option<Hitch>,

    /// Each command with its arrival, and its buffering by cause.
    pub(super) buffer: InputBuffer<(C, ServerTime, Split)>,
    /// The first slot that has not come due.
    pub(super) next_due: CommandNumber,
    /// The command of the last step, unless that was idle.
    pub(super) last_command: Option<C>,
    pub(super) throttle: Throttle,
    pub(super) min_delay: MinDelay,
    pub(super) causes: Causes,
    pub(super) meter: Meter,
    /// Whether [`Event::Exposed`] has been emitted under the current policies.
    pub(super) is_exposed: bool,
    pub(super) recorder: Option<Recorder>,

    /// `None` in a replay, whose client is trusted.
    pub(super) guard: Option<Guard>,
    pub(super) units: UnitCheck,
    pub(super) stamps: StampCheck,
    /// When a tick last found that the game had polled the feedback of the tick before.
    pub(super) last_polled: ServerTime,
    warned: Vec<Warning>,

    pub(super) steps: VecDeque<(CommandNumber, Step<C>)>,
    pub(super) fates: Vec<(CommandNumber, Fate)>,
    events: VecDeque<Event>,
    /// Whether the next feedback polled is the settings.
    pub(super) owes_settings: bool,
    /// The tick whose start or update has not been polled.
    pub(super) owes_reply: Option<i64>,

    // Scratch space, so that no packet allocates.
    pub(super) decoded: Vec<Stamped<C>>,
    pub(super) made_with: Vec<Offset>,
    writer: Writer,
}

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Connected,
    Probing {
        since: ServerTime,
        min_delay: Offset,
    },
    /// Slots count from `first`, and no command before `ack` is still awaited.
    Playing {
        first: CommandNumber,
        ack: CommandNumber,
    },
}

/// [`Policies`] with their memory allocated, so that a tick can switch to them without allocating.
pub struct PreparedPolicies {
    pub(super) policies: Policies,
    world_policy: Arc<str>,
    pub(super) throttle: Throttle,
    causes: Causes,
}

impl PreparedPolicies {
    /// For a session with this `config`.
    pub fn new(config: &Config, policies: &Policies) -> Self {
        Self {
            policies: policies.clone(),
            world_policy: policies.world.to_string().into(),
            throttle: Throttle::new(policies.apply(config.timing), &policies.command),
            causes: Causes::new(policies),
        }
    }
}

impl<C: Command> ServerSession<C> {
    /// A session for a client that connects at `now`. All its memory is allocated here.
    pub fn new(config: &Config, policies: &Policies, now: ServerTime) -> Self {
        let timing = policies.apply(config.timing);
        let PreparedPolicies {
            policies,
            world_policy,
            throttle,
            causes,
        } = PreparedPolicies::new(config, policies);
        let next_due = timing.command_at(now) + 1;
        let max_steps = config.max_steps();
        Self {
            config: *config,
            timing,
            policies,
            world_policy,
            revision: 1,
            is_revision_acked: false,
            snapshot_ack: None,
            epoch: 0,
            phase: Phase::Connected,
            too_early: None,
            ticks: TickClock::new(config, now),
            last_tick_ran: now,
            hitch: None,
            buffer: InputBuffer::new(timing, next_due),
            next_due,
            last_command: None,
            throttle,
            min_delay: MinDelay::default(),
            causes,
            meter: Meter::new(config, now),
            is_exposed: false,
            recorder: None,
            guard: Some(Guard::new(now)),
            units: UnitCheck::default(),
            stamps: StampCheck::default(),
            last_polled: now,
            warned: Vec::with_capacity(3),
            steps: VecDeque::with_capacity(max_steps),
            fates: Vec::with_capacity(max_steps),
            events: VecDeque::with_capacity(Event::MAX_WAITING),
            owes_settings: false,
            owes_reply: None,
            decoded: Vec::with_capacity(MAX_COMMANDS),
            made_with: Vec::with_capacity(MAX_COMMANDS),
            writer: Writer::default(),
        }
    }

    /// Both halves and a tick clock for a replay, in which both clocks start at zero with tick 0.
    ///
    /// The client already stands at `offset`, never syncs again, has a packet after every advance,
    /// and resends up to 65,536 commands. The server applies no rate limit and no checks to it.
    pub fn in_sync(
        config: &Config,
        policies: &Policies,
        offset: Offset,
    ) -> (Self, ClientSession<C>, TickClock) {
        let mut server = Self::new(config, policies, ServerTime::new(-1));
        let first = config.timing.command_at(ServerTime::new(offset.get()));
        server.epoch = 1;
        server.phase = Phase::Playing { first, ack: first };
        server.is_revision_acked = true;
        server.guard = None;
        server.buffer.restart(first);
        let client = ClientSession::in_sync(server.settings(), offset);
        let ticks = server.ticks.clone();
        (server, client, ticks)
    }

    /// Changes the player's policies. Its clocks slew to the new targets, and a command policy that
    /// stays the same keeps what it has learned. This allocates.
    ///
    /// The open interval closes first. Poll the events before you relabel the player's rows.
    pub fn set_policies(&mut self, now: ServerTime, policies: &Policies) {
        self.swap_policies(now, &mut PreparedPolicies::new(&self.config, policies));
    }

    /// As [`set_policies`](Self::set_policies), without allocating or freeing: the old policies
    /// are left in `prepared`, which is then good only for dropping.
    pub fn swap_policies(&mut self, now: ServerTime, prepared: &mut PreparedPolicies) {
        self.meter.slots.settle_now();
        self.close_interval(now);
        self.meter.change_policies();
        self.causes.change_policies(&prepared.causes);
        let timing = prepared.policies.apply(self.config.timing);
        // A policy is built for one slew and one prediction rule.
        if prepared.policies.command != self.policies.command || timing != self.timing {
            self.throttle.swap_policy(&mut prepared.throttle);
        }
        std::mem::swap(&mut self.policies, &mut prepared.policies);
        std::mem::swap(&mut self.world_policy, &mut prepared.world_policy);
        self.timing = timing;
        self.buffer.set_predict_when(self.timing.predict_when);
        self.revision += 1;
        self.is_revision_acked = false;
        self.is_exposed = false;
    }

    /// Starts or stops [`Event::Packet`] and [`Event::Tick`]. Starting allocates.
    pub fn set_recording(&mut self, on: bool) {
        match &mut self.recorder {
            Some(recorder) => recorder.is_stopped = !on,
            None => self.recorder = on.then(Recorder::new),
        }
    }

    /// Closes the open interval and ends any recording, for a client that leaves at `now`.
    pub fn close(&mut self, now: ServerTime) {
        self.set_recording(false);
        self.meter.slots.settle_at_end();
        self.meter.slots.counters.ends += u32::from(self.is_exposed);
        self.close_interval(now);
    }

    pub(super) fn close_interval(&mut self, now: ServerTime) {
        let flagged = self.guard.as_ref().is_some_and(Guard::is_flagged);
        if let Some(interval) = self.meter.close(now, self.timing.slew, flagged) {
            self.emit(Event::Interval(interval));
        }
    }

    pub(super) fn emit(&mut self, event: Event) {
        push_event(&mut self.events, event);
    }

    /// Reports each kind once. A replay polls only what it needs, and is not warned.
    pub(super) fn warn(&mut self, warning: Warning) {
        if self.guard.is_some() && !self.warned.contains(&warning) {
            self.warned.push(warning);
            self.emit(Event::Warning(warning));
        }
    }

    /// The next event. Poll after every tick: only the newest 16 are kept.
    pub fn poll_event(&mut self) -> Option<Event> {
        if let Some(sample) = self.recorder.as_mut().and_then(Recorder::poll) {
            return Some(sample);
        }
        self.recorder.take_if(|recorder| recorder.is_stopped);
        self.events.pop_front()
    }

    /// The next message for the client. A tick gives at most two, and after several ticks only the
    /// newest's are given.
    pub fn poll_feedback(&mut self) -> Option<Feedback> {
        if std::mem::take(&mut self.owes_settings) {
            return Some(Feedback::Settings(self.settings()));
        }
        let (epoch, tick) = (self.epoch, self.owes_reply.take()?);
        let resync = self
            .too_early
            .is_some_and(|(first, last)| last - first >= MAX_TOO_EARLY);
        let (target, ack) = match self.phase {
            Phase::Connected => return None,
            Phase::Probing { min_delay, .. } if resync => (min_delay, self.next_due),
            Phase::Probing { since, min_delay } => {
                let offset = min_delay + self.timing.quantum * START_QUANTA;
                let has_enough = self.timing.tick_time(tick) - since >= PROBING;
                return has_enough.then_some(Feedback::Start(Start { epoch, offset }));
            }
            Phase::Playing { ack, .. } => {
                let decided = self.meter.decision.map(|decision| decision.target);
                (decided.or(self.meter.offset)?, ack)
            }
        };
        Some(Feedback::Update(Update {
            epoch,
            tick,
            target,
            ack,
            resync,
            has_snapshot: false,
        }))
    }

    /// As [`poll_feedback`](Self::poll_feedback), encoded. An update takes about 15 bytes.
    pub fn poll_transmit(&mut self) -> Option<&[u8]> {
        self.poll_feedback()?.encode(&mut self.writer);
        Some(self.writer.bytes())
    }

    /// What the client is told of the server's settings and its own policies.
    pub fn settings(&self) -> Settings {
        Settings {
            revision: self.revision,
            timing: self.timing,
            pacing: self.policies.pacing(),
            snapshot_ticks: self.config.snapshot_ticks,
            world_policy: self.world_policy.clone(),
            user_data: [0; 2],
        }
    }

    /// The first command that has not arrived, while the client is playing.
    pub fn ack(&self) -> Option<CommandNumber> {
        match self.phase {
            Phase::Playing { ack, .. } => Some(ack),
            _ => None,
        }
    }

    /// The tick of the newest snapshot that the client has, as a baseline for delta compression.
    pub fn snapshot_ack(&self) -> Option<i64> {
        self.snapshot_ack
    }

    /// The player's policies.
    pub fn policies(&self) -> &Policies {
        &self.policies
    }

    /// The last tick's target, and the reason for it.
    pub fn decision(&self) -> Option<Decision> {
        self.meter.decision
    }
}
