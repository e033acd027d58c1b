//! The tick's side of one player: a session, the commands' bytes, and its handle on the fleet.

use std::{
    ffi::c_void,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    mem::MaybeUninit,
};

use slackline_fleet::{Joined, PlayerHandle};
use slackline_session::{
    Command, CommandNumber, Feedback, InputPacket, MAX_COMMANDS, Pacing, Rejected, ServerSession,
    ServerTime, Settings, Stamped, Step, TickClock, Timing, WorldTotals,
    codec::{DecodeError, Writer},
};

use super::{assignment::Labels, clock_check::ClockCheck, store::Store};
use crate::{
    SlacklinePacket, SlacklineServer, SlacklineSource, SlacklineStamp, SlacklineStep,
    SlacklineTick, SlacklineUpdate,
    arguments::array,
    codec,
    error::{CallResult, failure},
};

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
    clock: ClockCheck,
    misuses: u32,
    command_bytes: usize,
    store: Store,
    received: Vec<Stamped<CommandRef>>,
    steps: Vec<SlacklineStep>,
    /// Of the session's settings, as of the last change of arm.
    revision: u32,
    timing: Timing,
    pacing: Pacing,
    /// Only a client with a world clock needs the settings whole. Updates tell the others enough.
    has_world_clock: bool,
    /// Whether the last tick found that the client has not acked them.
    owes_settings: bool,
    pub labels: Labels,
    pub handle: PlayerHandle,
}

impl Connection {
    /// For a player who has joined `server` at `now`.
    pub fn new(server: &SlacklineServer, joined: Joined, now: ServerTime) -> Self {
        let config = server.fleet.config();
        let mut session = ServerSession::new(config, &joined.policies, now);
        session.set_recording(joined.needs_packets);
        let Settings {
            revision,
            timing,
            pacing,
            ..
        } = session.settings();
        Self {
            revision,
            timing,
            pacing,
            session,
            ticks: TickClock::new(config, now),
            now,
            clock: ClockCheck::new(now),
            misuses: 0,
            command_bytes: server.command_bytes,
            store: Store::new(config, server.command_bytes),
            received: Vec::with_capacity(MAX_COMMANDS),
            steps: Vec::with_capacity(config.max_steps()),
            has_world_clock: server.has_world_clock,
            owes_settings: false,
            labels: Labels::new(),
            handle: joined.handle,
        }
    }

    /// The caller gives `packet.count` stamps, and as many commands.
    pub unsafe fn receive(
        &mut self,
        arrival: ServerTime,
        packet: &SlacklinePacket,
        stamps: *const SlacklineStamp,
        commands: *const c_void,
    ) -> CallResult {
        if self.has_world_clock {
            return Err(failure!(
                Invalid,
                "a SlacklinePacket has no room for the world clock's reports; with \
                 options.snapshot_ticks, use slackline_player_receive_bytes"
            ));
        }
        let (empty, count, size) = (
            packet.read(self.timing.tick_at(arrival))?,
            packet.count as usize,
            self.command_bytes,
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
        let size = self.command_bytes;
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
        let mut packet = empty;
        if let InputPacket::Commands(header, commands) = &mut packet {
            for (index, stamped) in (0..).zip(&mut self.received) {
                stamped.command.number = header.first + index;
            }
            *commands = &self.received;
        }
        // With no world clock there are no settings to wait for.
        match &mut packet {
            _ if self.has_world_clock => {}
            InputPacket::Probe(probe) => probe.revision = self.revision,
            InputPacket::Commands(header, _) => {
                (header.revision, header.world) = (self.revision, WorldTotals::default());
            }
        }
        if let Err(why) = self.session.handle_packet(arrival, &packet) {
            if matches!(why, Rejected::NotSynced | Rejected::ClockUnit) {
                self.misuses = self.misuses.saturating_add(1);
                if self.misuses == MISUSES_TO_WARN {
                    self.handle.warn_of(why);
                }
            }
            return Err(why.into());
        }
        let first_new = self.received.len() - self.session.accepted();
        for Stamped { command, .. } in &self.received[first_new..] {
            // SAFETY: as the caller's.
            unsafe { self.store.put(command.number, bytes.add(command.start)) };
        }
        Ok(())
    }

    pub fn tick(&mut self, now: ServerTime, out: &mut SlacklineTick) -> CallResult {
        self.clock.check("now_us", now)?;
        self.now = now;
        if self.handle.reassign(now, &mut self.session) {
            let Settings {
                revision,
                timing,
                pacing,
                ..
            } = self.session.settings();
            (out.reassigned, self.revision, self.timing, self.pacing) =
                (1, revision, timing, pacing);
        }
        self.owes_settings = false;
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
            self.handle.forward(now, &mut self.session);
        }
        while let Some(feedback) = self.session.poll_feedback() {
            match SlacklineUpdate::new(&feedback, last_tick, &self.timing, self.pacing) {
                Some(update) => (out.has_update, out.update) = (1, update),
                None => self.owes_settings = self.has_world_clock,
            }
        }
        (out.steps, out.step_count) = (self.steps.as_ptr(), self.steps.len() as u32);
        out.pending = self.session.pending();
        out.signal_us = self.session.decision().map_or(0, |it| it.signal.get());
        Ok(())
    }

    /// The settings as a packet, or nothing if the client needs none.
    pub fn encode_settings(&self) -> Writer {
        let mut writer = Writer::default();
        if self.owes_settings {
            Feedback::Settings(self.session.settings()).encode(&mut writer);
        }
        writer
    }

    /// Closes the last row, at the last tick.
    pub fn close(&mut self) {
        self.handle.close(self.now, &mut self.session);
    }
}
