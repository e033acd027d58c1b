//! The tick's side of one player: a session, the commands' bytes, and rings to the reporter thread.

use std::{
    ffi::c_void,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    mem::MaybeUninit,
    sync::{Arc, atomic::Ordering},
    time::Instant,
};

use rtrb::{Consumer, Producer};
use slackline_fleet::Calendar;
use slackline_session::{
    Command, CommandNumber, Event, InputPacket, MAX_COMMANDS, Rejected, ServerSession, ServerTime,
    Stamped, Step, TickClock, UnitCheck, codec::DecodeError,
};

use crate::{
    SlacklinePacket, SlacklineSource, SlacklineStamp, SlacklineStep, SlacklineTick,
    SlacklineUpdate,
    arguments::array,
    assignment::{Identity, Labels},
    codec,
    error::{CallResult, failure},
    reporting::{Change, Note, PlayerReporter},
    shared::Shared,
    store::Store,
};

/// Rows leave this many places in the ring free, so that no exposure or change of arm is ever lost.
const RESERVED_NOTES: usize = 2;
/// A few stray packets of an earlier connection are normal. This many are a mistake in the game.
const MISUSES_TO_WARN: u32 = 30;

/// Stands for a command in the session. The bytes themselves stay in the [`Store`].
#[derive(Clone, Copy)]
struct CommandRef {
    number: CommandNumber,
    /// Equal for commands that act alike, and 0 for one that acts like standing still.
    action: u64,
    /// Where its bytes start in the packet that is being received.
    start: usize,
}

impl Command for CommandRef {
    fn repeated(&self) -> Self {
        *self
    }

    fn same_effect(&self, other: &Self) -> bool {
        self.action == other.action
    }

    fn is_idle(&self) -> bool {
        self.action == 0
    }
}

pub(crate) struct Connection {
    session: ServerSession<CommandRef>,
    /// Each player has its own, so that players share nothing and can be ticked in parallel.
    ticks: TickClock,
    now: ServerTime,
    /// When the player joined, on the game's clock and on the system's.
    joined: (ServerTime, Instant),
    units: UnitCheck,
    misuses: u32,
    store: Store,
    received: Vec<Stamped<CommandRef>>,
    steps: Vec<SlacklineStep>,
    pub labels: Labels,
    changes: Consumer<Box<Change>>,
    notes: Producer<Note>,
    shared: Arc<Shared>,
}

impl Connection {
    /// Assigns a player who joins at `now`. The second half is for the reporter thread.
    pub fn new(shared: Arc<Shared>, identity: Identity, now: ServerTime) -> (Self, PlayerReporter) {
        let (reporter, notes, changes) = PlayerReporter::new(identity, shared.assigner(), now);
        let (policies, subject) = reporter.assignment();
        let connection = Self {
            session: ServerSession::new(&shared.config, policies, now),
            ticks: TickClock::new(&shared.config, now),
            now,
            joined: (now, Instant::now()),
            units: UnitCheck::default(),
            misuses: 0,
            store: Store::new(&shared.config, shared.command_bytes),
            received: Vec::with_capacity(MAX_COMMANDS),
            steps: Vec::with_capacity(shared.config.max_steps()),
            labels: Labels::new(policies, subject),
            changes,
            notes,
            shared,
        };
        (connection, reporter)
    }

    /// The caller gives `packet.count` stamps, and as many commands.
    pub unsafe fn receive(
        &mut self,
        arrival: ServerTime,
        packet: &SlacklinePacket,
        stamps: *const SlacklineStamp,
        commands: *const c_void,
    ) -> CallResult {
        let (empty, count, size) = (
            packet.read()?,
            packet.count as usize,
            self.shared.command_bytes,
        );
        // SAFETY: as the caller's.
        let (stamps, bytes) = unsafe {
            (
                array("stamps", stamps, count)?,
                array("commands", commands.cast::<MaybeUninit<u8>>(), count * size)?,
            )
        };
        self.received.clear();
        for (index, stamp) in stamps.iter().enumerate() {
            self.received.push(stamp.on(CommandRef {
                number: CommandNumber::default(),
                action: stamp.action.into(),
                start: index * size,
            })?);
        }
        // SAFETY: each command starts a whole `size` before the end of `bytes`.
        unsafe { self.handle(arrival, empty, bytes.as_ptr().cast()) }
    }

    pub fn receive_bytes(&mut self, arrival: ServerTime, bytes: &[u8]) -> CallResult {
        let size = self.shared.command_bytes;
        let packet = InputPacket::decode(bytes, &mut self.received, |previous, input| {
            let Some(command) = codec::decode(size, previous.is_none(), input)? else {
                return previous.copied().ok_or(DecodeError::OutOfRange("flags"));
            };
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(command);
            Ok(CommandRef {
                number: CommandNumber::default(),
                action: if command.iter().all(|&byte| byte == 0) {
                    0
                } else {
                    hash
                },
                start: command.as_ptr().addr() - bytes.as_ptr().addr(),
            })
        });
        if matches!(packet, Err(codec::WRONG_SIZE)) {
            return Err(failure!(
                Refused,
                "the packet's commands are not of {size} bytes; encode them with the server's command_bytes"
            ));
        }
        let empty = match packet.map_err(Rejected::from)? {
            InputPacket::Probe(probe) => InputPacket::Probe(probe),
            InputPacket::Commands(header, _) => InputPacket::Commands(header, &[]),
        };
        // SAFETY: each command was read whole from `bytes`.
        unsafe { self.handle(arrival, empty, bytes.as_ptr()) }
    }

    /// Gives the session the `empty` packet with the commands in `self.received`, and stores those
    /// that are new. The caller has checked that each lies whole at its `start` from `bytes`.
    unsafe fn handle(
        &mut self,
        arrival: ServerTime,
        empty: InputPacket<'_, CommandRef>,
        bytes: *const u8,
    ) -> CallResult {
        let packet = match empty {
            InputPacket::Commands(header, _) => {
                for (index, stamped) in (0..).zip(&mut self.received) {
                    stamped.command.number = header.first + index;
                }
                InputPacket::Commands(header, &self.received)
            }
            probe => probe,
        };
        let old_ack = self.session.ack();
        if let Err(why) = self.session.handle_packet(arrival, &packet) {
            if matches!(why, Rejected::NotSynced | Rejected::ClockUnit) {
                self.misuses = self.misuses.saturating_add(1);
                if self.misuses == MISUSES_TO_WARN && self.notes.slots() > RESERVED_NOTES {
                    let _ = self.notes.push(Note::Misuse(why));
                }
            }
            return Err(why.into());
        }
        let is_accepted =
            matches!(packet, InputPacket::Commands(..)) && self.session.ack() != old_ack;
        let commands = self.received.iter().map(|stamped| stamped.command);
        for command in commands.filter(|it| is_accepted && Some(it.number) >= old_ack) {
            // SAFETY: as the caller's.
            unsafe { self.store.put(command.number, bytes.add(command.start)) };
        }
        Ok(())
    }

    pub fn tick(&mut self, now: ServerTime, out: &mut SlacklineTick) -> CallResult {
        // Only a slow clock is doubted, since a test may well run faster than real time.
        let played = (now - self.joined.0).get();
        let elapsed = self.joined.1.elapsed().as_micros() as i64;
        if self.units.differ([played, elapsed]) && played < elapsed {
            return Err(failure!(
                Invalid,
                "now_us advances about 1,000 a second; give microseconds, not milliseconds"
            ));
        }
        self.now = now;
        out.reassigned = self.reassign().into();
        self.steps.clear();
        let mut last_tick = 0;
        while let Some(tick) = self.ticks.poll(now) {
            last_tick = tick.number;
            self.session.handle_tick(tick);
            while let Some((slot, step)) = self.session.poll_step() {
                let (source, command) = match step {
                    Step::Received { command, .. } => (SlacklineSource::Player, Some(command)),
                    Step::Repeated(command) => (SlacklineSource::Repeated, Some(command)),
                    Step::Idle => (SlacklineSource::Still, None),
                };
                self.steps.push(SlacklineStep {
                    number: slot.get(),
                    command_number: command.map_or(slot, |it| it.number).get(),
                    command: command.map_or(std::ptr::null(), |it| self.store.get(it.number)),
                    source,
                    reserved: 0,
                });
            }
            self.forward_events();
        }
        while let Some(feedback) = self.session.poll_feedback() {
            if let Some(update) =
                SlacklineUpdate::new(&feedback, last_tick, &self.session.settings())
            {
                (out.has_update, out.update) = (1, update);
            }
        }
        (out.steps, out.step_count) = (self.steps.as_ptr(), self.steps.len() as u32);
        out.pending = self.session.pending();
        out.signal_us = self.session.decision().map_or(0, |it| it.signal.get());
        Ok(())
    }

    /// Takes up a new arm, if one is ready and there is room to hand the old one back.
    fn reassign(&mut self) -> bool {
        let has_room = self.notes.slots() > RESERVED_NOTES;
        let Some(Ok(mut change)) = has_room.then(|| self.changes.pop()) else {
            return false;
        };
        // This closes the open row, which still gets the old labels.
        self.session.swap_policies(self.now, &mut change.prepared);
        self.forward_events();
        std::mem::swap(&mut self.labels, &mut change.labels);
        let _ = self.notes.push(Note::Changed(change));
        true
    }

    fn forward_events(&mut self) {
        while let Some(event) = self.session.poll_event() {
            if self.notes.slots() > RESERVED_NOTES || matches!(event, Event::Exposed(_)) {
                let _ = self.notes.push(Note::Event(event, Calendar::at(self.now)));
            } else if let Event::Interval(_) = event {
                self.shared.overflow.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    /// Closes the last row, at the last tick.
    pub fn close(&mut self) {
        self.session.close(self.now);
        self.forward_events();
    }
}
