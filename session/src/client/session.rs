//! Syncs the command clock, makes commands, and resends them until they are acked.

use slackline_throttle::{
    ClientTime, CommandClock, CommandNumber, Micros, Offset, Pacing, ServerTime, Timing,
};

use super::{outbox::Outbox, world::World};
use crate::codec::{DecodeError, Encode, NoRoom, Writer};
use crate::{
    Feedback, Header, InputPacket, MAX_COMMANDS, Probe, Rejected, Settings, Stamped, UnitCheck,
    Update,
};

/// A client that has not run for this long was paused, and syncs its clock again.
const MAX_PAUSE: Micros = Micros::millis(1000);
/// A working command clock is ahead of every tick that it hears of. One that is this far behind
/// has stopped for a while, as some clocks do while the machine sleeps.
const MAX_BEHIND: Micros = Micros::millis(500);
/// If the wall clock goes back by more than this, the client syncs again and does not wait for it.
const MAX_SET_BACK: Micros = Micros::millis(100);
/// A frame this soon after the last packet sends nothing, unless it made a command.
const MIN_PACKET_GAP: Micros = Micros::millis(1);
/// How many commands a client in a replay resends, so that even a long outage drops none.
const MAX_REPLAYED_COMMANDS: usize = 65_536;

/// The client's half of one connection. It learns the game's timing from the server.
///
/// On each frame:
///
/// 1. give it what has come from the server, with [`handle_datagram`](Self::handle_datagram);
/// 2. call [`advance`](Self::advance), which asks for each command that is due;
/// 3. send what [`poll_transmit`](Self::poll_transmit) gives, unreliably.
///
/// If [`pacing`](Self::pacing) is `Deadline`, repeat 2 and 3 at [`poll_timeout`](Self::poll_timeout).
/// A game with its own serialisation uses [`handle_feedback`](Self::handle_feedback) and
/// [`poll_packet`](Self::poll_packet). The [crate's page](crate) has an example.
pub struct ClientSession<C> {
    epoch: u32,
    phase: Phase,
    settings: Option<Settings>,
    outbox: Outbox<C>,
    /// `None` until the first snapshot.
    world: Option<World>,
    sequence: u64,
    /// The send time of the packet that waits to be polled.
    unsent: Option<ClientTime>,
    last_sent: Option<ClientTime>,
    /// A moving average of the time between calls of `advance`.
    usual_frame: Option<Micros>,
    units: UnitCheck,
    /// Whether it was made by `in_sync`.
    is_replay: bool,
    writer: Writer,
}

enum Phase {
    Probing,
    /// The next frame sets the clock to this offset.
    Starting(Offset),
    Playing {
        clock: CommandClock,
        last_advance: ClientTime,
        /// The tick of the newest update.
        newest_tick: i64,
    },
}

/// What one call of [`ClientSession::advance`] did.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Advance {
    /// How many commands it made. A rollback engine simulates one tick for each.
    pub count: usize,
    /// How fast the command clock now runs against the wall clock: 1 on target, and within
    /// 1 ± [`Timing::slew`] otherwise. A rollback engine dilates its simulation by this.
    pub rate: f64,
    /// Whether the clock was set in one step, at the start or after a pause. The numbers of these
    /// commands then do not follow on from earlier ones, so drop what was predicted from those.
    pub jumped: bool,
}

impl<C> Default for ClientSession<C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C> ClientSession<C> {
    /// A client for a new connection.
    pub fn new() -> Self {
        Self {
            epoch: 1,
            phase: Phase::Probing,
            settings: None,
            outbox: Outbox::new(MAX_COMMANDS),
            world: None,
            sequence: 0,
            unsent: None,
            last_sent: None,
            usual_frame: None,
            units: UnitCheck::default(),
            is_replay: false,
            writer: Writer::default(),
        }
    }

    /// The client of [`ServerSession::in_sync`](crate::ServerSession::in_sync).
    /// It stands at `offset` at time zero, never syncs again, and has a packet after every advance.
    pub(crate) fn in_sync(settings: Settings, offset: Offset) -> Self {
        let mut client = Self {
            settings: Some(settings),
            outbox: Outbox::new(MAX_REPLAYED_COMMANDS),
            phase: Phase::Starting(offset),
            is_replay: true,
            ..Self::new()
        };
        client.start(ClientTime::ZERO);
        client
    }

    /// Takes a packet from the server that arrived at `now`.
    ///
    /// # Errors
    /// As [`handle_feedback`](Self::handle_feedback), and if it cannot be decoded.
    pub fn handle_datagram(&mut self, now: ClientTime, bytes: &[u8]) -> Result<(), Rejected> {
        self.handle_feedback(now, &Feedback::decode(bytes)?.0)
    }

    /// Takes a message from the server that arrived at `now`. A stale one is ignored.
    ///
    /// # Errors
    /// If it holds settings that are out of range, or shows that a clock is in the wrong unit.
    pub fn handle_feedback(
        &mut self,
        now: ClientTime,
        feedback: &Feedback,
    ) -> Result<(), Rejected> {
        // What queued up during a pause is stale, and a new epoch shuts it out.
        self.resync_if_paused(now);
        match feedback {
            Feedback::Settings(settings) => self.apply(settings)?,
            Feedback::Update(update) => self.update(now, update)?,
            Feedback::Start(start) => {
                let is_waiting = matches!(self.phase, Phase::Probing) && self.settings.is_some();
                if is_waiting && start.epoch == self.epoch {
                    self.phase = Phase::Starting(start.offset);
                }
            }
        }
        Ok(())
    }

    fn apply(&mut self, new: &Settings) -> Result<(), DecodeError> {
        let rates = |settings: &Settings| (settings.timing.quantum, settings.timing.tick);
        let old = self.settings.as_ref();
        if new.timing.validate().is_err() || old.is_some_and(|old| rates(old) != rates(new)) {
            return Err(DecodeError::OutOfRange("timing"));
        }
        if new.snapshot_ticks == 0 {
            return Err(DecodeError::OutOfRange("snapshot_ticks"));
        }
        if old.is_none_or(|old| new.revision > old.revision) {
            if let Phase::Playing { clock, .. } = &mut self.phase {
                clock.set_slew(new.timing.slew);
            }
            self.world.iter_mut().for_each(|world| world.apply(new));
            self.settings = Some(new.clone());
        }
        Ok(())
    }

    fn update(&mut self, now: ClientTime, update: &Update) -> Result<(), Rejected> {
        let Some(timing) = self.timing() else {
            return Ok(());
        };
        let sent = timing.tick_time(update.tick);
        if !self.is_replay && self.units.differ([now.get(), sent.get()]) {
            return Err(Rejected::ClockUnit);
        }
        if let Phase::Playing {
            clock, newest_tick, ..
        } = &mut self.phase
            && update.epoch == self.epoch
        {
            if !self.is_replay && (update.resync || sent - (now + clock.offset()) > MAX_BEHIND) {
                self.resync();
            } else if update.tick > *newest_tick {
                *newest_tick = update.tick;
                clock.steer(update.target);
                self.outbox.ack(update.ack);
            }
        }
        Ok(())
    }

    /// Moves the command clock on to `now`, and calls `sample` for each command that it passes:
    /// read the controls there. It makes none until the clock is synced, a round trip and 48 ms in.
    pub fn advance(
        &mut self,
        now: ClientTime,
        mut sample: impl FnMut(CommandNumber) -> C,
    ) -> Advance {
        self.resync_if_paused(now);
        if matches!(self.phase, Phase::Playing { last_advance, .. } if last_advance - now > MAX_SET_BACK)
        {
            self.resync();
        }
        let jumped = self.start(now);
        let (
            Some(settings),
            Phase::Playing {
                clock,
                last_advance,
                ..
            },
        ) = (&self.settings, &mut self.phase)
        else {
            self.queue_packet(now, false);
            return Advance {
                count: 0,
                rate: 1.0,
                jumped,
            };
        };
        let now = now.max(*last_advance);
        let frame = now - std::mem::replace(last_advance, now);
        let is_long_frame = is_long(&mut self.usual_frame, frame);
        let made = clock.advance(now);
        let count = made.len();
        for number in made {
            let late = now + clock.offset() - settings.timing.due(number);
            let has_stalled = match settings.pacing {
                Pacing::Frame => is_long_frame,
                Pacing::Deadline => late > settings.timing.quantum / 8,
            };
            self.outbox.push(Stamped {
                command: sample(number),
                made_with: clock.offset(),
                stall: if has_stalled { late } else { Micros::ZERO },
            });
        }
        let rate = clock.rate();
        let must_send = count > 0 || self.is_replay;
        if must_send || settings.pacing == Pacing::Frame {
            self.queue_packet(now, must_send);
        }
        Advance {
            count,
            rate,
            jumped,
        }
    }

    /// Sets the command clock if the server has said where, and returns whether it did.
    fn start(&mut self, now: ClientTime) -> bool {
        let (Some(timing), &Phase::Starting(offset)) = (self.timing(), &self.phase) else {
            return false;
        };
        let clock = CommandClock::new(timing, now, offset);
        self.outbox.restart(clock.next_command());
        self.world.iter_mut().for_each(World::resync);
        self.phase = Phase::Playing {
            clock,
            last_advance: now,
            newest_tick: -1,
        };
        true
    }

    fn queue_packet(&mut self, now: ClientTime, must_send: bool) {
        if must_send
            || self
                .last_sent
                .is_none_or(|sent| (now - sent).abs() >= MIN_PACKET_GAP)
        {
            self.unsent = Some(now);
            self.last_sent = Some(now);
        }
    }

    fn resync_if_paused(&mut self, now: ClientTime) {
        if let Phase::Playing { last_advance, .. } = self.phase
            && now - last_advance > MAX_PAUSE
            && !self.is_replay
        {
            self.resync();
        }
    }

    /// Stops the command clock, and syncs it afresh from the next [`advance`](Self::advance) on.
    /// From that advance's probe until it plays again, the server counts this client as away.
    ///
    /// A pause of over a second does this by itself, but only when it is over.
    pub fn resync(&mut self) {
        self.epoch += 1;
        self.phase = Phase::Probing;
        self.last_sent = None;
    }

    /// The packet to send after [`advance`](Self::advance), if there is one.
    pub fn poll_packet(&mut self) -> Option<InputPacket<'_, C>> {
        let (epoch, sent) = (self.epoch, self.unsent.take()?);
        let revision = self.settings.as_ref().map_or(0, |it| it.revision);
        let Some(offset) = self.offset() else {
            return Some(InputPacket::Probe(Probe {
                epoch,
                revision,
                sent,
            }));
        };
        let (first, commands) = self.outbox.unacked();
        let header = Header {
            epoch,
            revision,
            sequence: self.sequence,
            sent,
            offset,
            snapshot_ack: self.world.as_ref().map(|world| world.newest),
            world: self.world.as_ref().map(|it| it.totals).unwrap_or_default(),
            first,
        };
        self.sequence += 1;
        Some(InputPacket::Commands(header, commands))
    }

    /// As [`poll_packet`](Self::poll_packet), encoded in at most `max_bytes`. If the unacked
    /// commands do not all fit, the oldest are left out.
    ///
    /// # Errors
    /// If not even the newest command fits.
    pub fn poll_transmit(&mut self, max_bytes: usize) -> Result<Option<&[u8]>, NoRoom>
    where
        C: Encode,
    {
        let mut writer = Writer::default();
        let Some(packet) = self.poll_packet() else {
            return Ok(None);
        };
        packet.encode(&mut writer, max_bytes, C::encode)?;
        self.writer = writer;
        Ok(Some(self.writer.bytes()))
    }

    /// When the next command falls due, while playing. Any feedback or advance can change it.
    pub fn poll_timeout(&self) -> Option<ClientTime> {
        self.clock().map(CommandClock::next_deadline)
    }

    /// Tells the world clock that the snapshot of `tick` arrived at `now`. The first call allocates.
    pub fn handle_snapshot(&mut self, now: ClientTime, tick: i64) {
        if let Some(settings) = &self.settings {
            let world = self.world.get_or_insert_with(|| World::new(settings));
            world.newest = world.newest.max(tick);
            world.clock.receive(now, settings.timing.tick_time(tick));
        }
    }

    /// The server time at which to draw other players on the frame at `now`. Call it once a frame.
    /// `None` until a snapshot has come, at the start and after a pause.
    pub fn advance_world(&mut self, now: ClientTime) -> Option<ServerTime> {
        self.world.as_mut()?.frame(now)
    }

    /// How far the newest snapshot is ahead of the time last drawn. Below zero, others are
    /// extrapolated.
    pub fn world_buffered(&self) -> Option<Micros> {
        self.world.as_ref()?.clock.buffered()
    }

    /// The server's quantum, tick, slew and headroom, once its settings have come.
    pub fn timing(&self) -> Option<Timing> {
        self.settings.as_ref().map(|settings| settings.timing)
    }

    /// When the server wants commands to be made.
    pub fn pacing(&self) -> Pacing {
        self.settings.as_ref().map_or(Pacing::Frame, |it| it.pacing)
    }

    /// Counts, from 1, the times that it has begun to sync its clock.
    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    /// The command clock, while it is set and running.
    pub fn clock(&self) -> Option<&CommandClock> {
        match &self.phase {
            Phase::Playing { clock, .. } => Some(clock),
            _ => None,
        }
    }

    fn offset(&self) -> Option<Offset> {
        self.clock().map(CommandClock::offset)
    }

    /// The first unacked command's number, and all the unacked commands.
    pub fn unacked(&mut self) -> (CommandNumber, &[Stamped<C>]) {
        self.outbox.unacked()
    }

    /// Overrides the server's target until the next update, as a replay does to follow a plan.
    pub fn steer(&mut self, target: Offset) {
        if let Phase::Playing { clock, .. } = &mut self.phase {
            clock.steer(target);
        }
    }
}

/// Whether `frame` is over 1.5 times the `usual` frame, which it then updates.
fn is_long(usual: &mut Option<Micros>, frame: Micros) -> bool {
    if frame <= Micros::ZERO {
        return false;
    }
    let mean = usual.unwrap_or(frame);
    // Capped, so that one long frame does not make the next seem usual.
    *usual = Some(mean + (frame.min(mean * 2) - mean) / 16);
    frame > mean + mean / 2
}
