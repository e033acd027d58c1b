//! The server's half, for one player.

use std::{
    ffi::c_void,
    mem::MaybeUninit,
    sync::{Arc, atomic::Ordering},
};

use rtrb::{Consumer, Producer, RingBuffer};
use slackline_experiments::Pacing;
use slackline_game::{
    ClientId, Host, Policies, Window,
    guest::{GuestSession, Slot},
};
use slackline_throttle::ServerTime;

use crate::{
    SlacklineAssignment, SlacklineMessage, SlacklinePacket, SlacklinePlayerInfo, SlacklineServer,
    SlacklineStamp, SlacklineStatus, SlacklineUpdate,
    arguments::{array, cleared, given, server_time, sized},
    error::{Fused, Outcome, failure, fence},
    placing::{Labels, Who},
    scribe::{Change, Note, Seat, Shared, unix_micros},
    store::Store,
};

/// Rows and other notes of one player that can wait for the scribe.
const NOTES: usize = 32;
/// Rows leave this many places free, so that no exposure or change of arm is ever lost.
const RESERVED: usize = 2;

/// One client on the server: its input buffer, its throttle and its rows.
pub struct SlacklinePlayer(Fused<State>);

struct State {
    session: GuestSession,
    store: Store,
    steps: Vec<SlacklineStep>,
    labels: Labels,
    changes: Consumer<Box<Change>>,
    outlet: Outlet,
}

/// Where a step's input comes from.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlacklineSource {
    /// The player's own command for this slot.
    Player = 0,
    /// The command is missing: repeat this earlier one, less whatever must happen only once.
    Repeated = 1,
    /// The last command is too old to repeat, or there is none yet: simulate no input.
    Still = 2,
}

/// One quantum of a player, to simulate for good.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct SlacklineStep {
    /// The slot. Each comes once and in order, and never before it is due.
    pub number: i64,
    /// The number of the command to run in it.
    pub command_number: i64,
    /// That command, aligned as an array of them is. Null when standing still, or if
    /// `command_bytes` is 0.
    pub command: *const c_void,
    /// Where it comes from.
    pub source: SlacklineSource,
    /// Unused.
    pub reserved: u32,
}

// SAFETY: its pointer leads into the store of the player that holds it, and moves with that.
unsafe impl Send for SlacklineStep {}

/// What a tick gave one player.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineTick {
    /// To send to the client, if `has_update` is 1.
    pub update: SlacklineUpdate,
    /// Buffered minus missing input, for a net graph; 0 before the first command.
    pub signal_us: i64,
    /// What to simulate, in order. Valid, with its commands, until the next call on this player.
    pub steps: *const SlacklineStep,
    /// How many steps.
    pub step_count: u32,
    /// Slots that are due and still waited for: how many quanta to extrapolate the player for others.
    pub pending: u32,
    /// 1 if there is an update to send.
    pub has_update: u32,
    /// 1 if the player's assignment changed at the start of this tick.
    pub reassigned: u32,
}

struct Outlet {
    notes: Producer<Note>,
    shared: Arc<Shared>,
    now: ServerTime,
}

impl Outlet {
    /// The Unix time at which the game's clock read zero.
    fn origin(&self) -> i64 {
        unix_micros() - self.now.get()
    }
}

impl Host for Outlet {
    fn send(&mut self, _: ClientId, _: &[u8]) {}

    fn window(&mut self, _: ClientId, window: &Window) {
        if self.notes.slots() > RESERVED {
            let _ = self.notes.push(Note::Window(window.clone(), self.origin()));
        } else {
            self.shared.overflow.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn exposure(&mut self, _: ClientId, at: ServerTime) {
        let _ = self.notes.push(Note::Exposed(at, self.origin()));
    }
}

impl State {
    /// Takes up a new arm, if one is ready and there is room to hand the old one back.
    fn reassign(&mut self, now: ServerTime) -> bool {
        if self.changes.is_empty() || self.outlet.notes.slots() <= RESERVED {
            return false;
        }
        let Ok(mut change) = self.changes.pop() else {
            return false;
        };
        // This closes the open row, which still gets the old labels.
        self.session
            .swap_arm(now, &mut change.arm, &mut self.outlet);
        std::mem::swap(&mut self.labels, &mut change.labels);
        let _ = self.outlet.notes.push(Note::Changed(change));
        true
    }

    fn tick(&mut self, now: ServerTime, out: &mut SlacklineTick) {
        self.outlet.now = now;
        out.reassigned = self.reassign(now).into();
        self.steps.clear();
        let step = |Slot { number, command }| {
            self.steps.push(SlacklineStep {
                number: number.get(),
                command_number: command.unwrap_or(number).get(),
                command: command.map_or(std::ptr::null(), |command| self.store.get(command)),
                source: match command {
                    Some(command) if command == number => SlacklineSource::Player,
                    Some(_) => SlacklineSource::Repeated,
                    None => SlacklineSource::Still,
                },
                reserved: 0,
            });
        };
        if let Some(answer) = self.session.tick(now, &mut self.outlet, step) {
            let timing = &self.outlet.shared.config.timing;
            (out.has_update, out.update) = (1, SlacklineUpdate::new(answer, timing));
        }
        (out.steps, out.step_count) = (self.steps.as_ptr(), self.steps.len() as u32);
        out.pending = self.session.pending();
        out.signal_us = (self.session.decision()).map_or(0, |decision| decision.signal.get());
    }

    unsafe fn receive(
        &mut self,
        arrival: ServerTime,
        packet: &SlacklinePacket,
        stamps: *const SlacklineStamp,
        commands: *const c_void,
    ) -> Outcome {
        let header = packet.header()?;
        let (count, size) = (packet.count as usize, self.store.command_bytes());
        let commands = commands.cast::<MaybeUninit<u8>>();
        // SAFETY: the caller gives `count` of each.
        let (stamps, commands) = unsafe {
            (
                array("stamps", stamps, count)?,
                array("commands", commands, count * size)?,
            )
        };
        stamps.iter().try_for_each(SlacklineStamp::check)?;
        let stamps = stamps.iter().map(SlacklineStamp::stamp);
        let taken = (self.session).receive(arrival, &header, stamps, &mut self.outlet);
        if let Some(oldest_new) = taken.map_err(|why| failure!(Refused, "{why}"))? {
            let each = (0..).zip(commands.chunks_exact(size.max(1)));
            for (nth, command) in each.skip((oldest_new - header.first) as usize) {
                // SAFETY: it has the store's `command_bytes`.
                unsafe { self.store.put(header.first + nth, command.as_ptr().cast()) };
            }
        }
        Ok(())
    }
}

/// Seats a player and assigns their arms. `now_us` is on the server's monotonic clock, which starts
/// at or above 0. Players of different matches may each use their match's clock.
///
/// Thread: any. Tick: no, it allocates; call it between ticks or on another thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_player_join(
    server: Option<&SlacklineServer>,
    info: *const SlacklinePlayerInfo,
    now_us: i64,
    player: Option<&mut MaybeUninit<*mut SlacklinePlayer>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    fence(error, || {
        let out = cleared("player", player)?;
        let (server, now) = (given("server", server)?, server_time("now_us", now_us)?);
        let shared = server.shared.clone();
        // SAFETY: the caller's pointers are valid or null.
        let who = unsafe { Who::read(sized("info", info)?, &shared.name) }?;
        let rules = shared.rules();
        let placement = who.place(&rules, &shared.default_policy);
        let mut policies = Policies::new(placement.command.clone());
        policies.deadline_pacing = placement.pacing == Pacing::Deadline;

        let (notes, read_notes) = RingBuffer::new(NOTES);
        let (send_changes, changes) = RingBuffer::new(1);
        let timing = &shared.config.timing;
        let most_steps = GuestSession::longest_tick(timing).get() / timing.quantum.get();
        let state = State {
            session: GuestSession::new(&shared.config, now, &policies),
            store: Store::new(timing, server.command_bytes),
            steps: Vec::with_capacity(most_steps as usize),
            labels: Labels::new(&placement),
            changes,
            outlet: Outlet { notes, shared, now },
        };
        let rings = (read_notes, send_changes);
        server.seat(Seat::new(who, rules, placement.subject, rings));
        *out = Box::into_raw(Box::new(SlacklinePlayer(Fused::new(state))));
        Ok(())
    })
}

/// Takes a client's packet, with `packet->count` stamps and as many commands of `command_bytes`
/// each. Stamp `arrival_us` when the packet comes, not when the tick reads it, and give packets in
/// that order. A repeated or outdated packet is dropped with no error.
///
/// Thread: the player's. Tick: safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_player_receive(
    player: Option<&mut SlacklinePlayer>,
    arrival_us: i64,
    packet: Option<&SlacklinePacket>,
    stamps: *const SlacklineStamp,
    commands: *const c_void,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    fence(error, || {
        given("player", player)?.0.with(|state| {
            let arrival = server_time("arrival_us", arrival_us)?;
            // SAFETY: as the caller's.
            unsafe { state.receive(arrival, given("packet", packet)?, stamps, commands) }
        })
    })
}

/// Runs every tick that is due at `now_us`, the true time of the call. Give it the packets that
/// have come first. A late call is a hitch: it is caught up, and not held against the link.
/// At most a second is caught up; after a longer stall, earlier slots are skipped.
///
/// Thread: the player's. Tick: safe, also when a row closes or the player changes arm.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_player_tick(
    player: Option<&mut SlacklinePlayer>,
    now_us: i64,
    tick: Option<&mut MaybeUninit<SlacklineTick>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    fence(error, || {
        let out = given("tick", tick)?.write(SlacklineTick::default());
        given("player", player)?.0.with(|state| {
            state.tick(server_time("now_us", now_us)?, out);
            Ok(())
        })
    })
}

/// Gives the player's policy and arms.
///
/// Thread: the player's. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_player_assignment(
    player: Option<&mut SlacklinePlayer>,
    assignment: Option<&mut MaybeUninit<SlacklineAssignment>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    fence(error, || {
        let out = given("assignment", assignment)?.write(SlacklineAssignment::default());
        given("player", player)?.0.with(|state| {
            *out = state.labels.shown;
            Ok(())
        })
    })
}

/// Panics inside the library, as a bug would. Use it to test your handling of
/// `SLACKLINE_STATUS_PANIC`, and that your way of linking lets the library catch one.
///
/// Thread: the player's. Tick: no, a panic allocates and prints to standard error.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_player_provoke_panic(
    player: Option<&mut SlacklinePlayer>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    fence(error, || {
        let player = given("player", player)?;
        player.0.with(|_| panic!("this panic was asked for"))
    })
}

/// Closes the player's last row, at their last tick, and frees them. Null is allowed.
///
/// Thread: the player's. Tick: no, it frees memory, though it waits for nothing.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_player_leave(player: Option<Box<SlacklinePlayer>>) {
    let _ = fence(None, || {
        given("player", player)?.0.with(|state| {
            state.session.close(state.outlet.now, &mut state.outlet);
            Ok(())
        })
    });
}
