//! One client on the server: its state, its policies and what it is told.

pub(crate) mod guest;
mod intake;
mod slots;

use slackline_throttle::{
    CommandNumber, InputBuffer, Micros, Offset, ServerTime, Throttle, Timing,
};

use super::blame::LeastDelay;
use super::guard::Guard;
use super::meter::Meter;
use super::recorder::Recorder;
use super::{ClientId, Host, Policies, ServerConfig};
use crate::input::Input;
use crate::snapshot::Seen;
use crate::wire::{Start, Update};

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
