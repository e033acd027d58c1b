//! The client: sets its clock, makes and repeats commands, predicts itself and draws the others.

mod commands;
pub(crate) mod guest;
mod world;

use slackline_throttle::{ClientTime, CommandClock, FramePacer, Micros, Offset, Timing};

use self::commands::Outbox;
pub use self::world::View;
use self::world::World;
use crate::input::Input;
use crate::wire::{Commands, Down, Probe, Reader, Settings, Update, WireError, Writer};

/// A client that has not run for this long was away, and sets its clock anew.
const AWAY: Micros = Micros::millis(1000);
/// A working command clock is ahead of every tick that it hears of. One this far behind has stopped
/// for a while, as some do while the machine sleeps.
const BEHIND: Micros = Micros::millis(500);
/// A wall clock that has gone back by more than this is not waited for.
const SET_BACK: Micros = Micros::millis(100);
/// Frames closer than this send nothing unless they made a command.
const LEAST_GAP: Micros = Micros::millis(1);

/// One connection's client. It learns everything that it needs from the server.
pub struct Client {
    /// Counts the times that it has set about setting its clock.
    epoch: u32,
    phase: Phase,
    /// `None` until the server's settings have come.
    game: Option<Game>,
    sequence: u64,
    last_sent: Option<ClientTime>,
    writer: Writer,
    view: View,
    compensation: bool,
    pacer: Option<FramePacer>,
}

enum Phase {
    Probing,
    /// The next frame sets the clock to this offset.
    Ready(Offset),
    Playing {
        clock: CommandClock,
        /// The last frame or deadline.
        ran: ClientTime,
        /// Of the newest update.
        tick: i64,
    },
}

struct Game {
    revision: u32,
    timing: Timing,
    deadline_pacing: bool,
    outbox: Outbox,
    world: World,
}

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}

impl Client {
    /// A client for a new connection.
    pub fn new() -> Self {
        Self {
            epoch: 1,
            phase: Phase::Probing,
            game: None,
            sequence: 0,
            last_sent: None,
            writer: Writer::new(),
            view: View::default(),
            compensation: true,
            pacer: None,
        }
    }

    /// With a pacer, [`frame`](Self::frame) steps both clocks by paced time. There is none at first.
    pub fn set_frame_pacer(&mut self, pacer: Option<FramePacer>) {
        self.pacer = pacer;
    }

    /// Switches delay compensation, which is on at first. Without it the player is drawn where the
    /// server last said, and answers the controls a round trip late.
    pub fn set_compensation(&mut self, on: bool) {
        self.compensation = on;
    }

    /// Takes a packet from the server, which came at `now`.
    pub fn receive(&mut self, now: ClientTime, bytes: &[u8]) -> Result<(), WireError> {
        // What queued up during a pause is stale, and the new epoch shuts it out.
        self.notice_pause(now);
        match Down::read(bytes)? {
            Down::Settings(settings) => self.adopt(&settings),
            Down::Start(start) => {
                let waiting = matches!(self.phase, Phase::Probing) && self.game.is_some();
                if waiting && start.epoch == self.epoch {
                    self.phase = Phase::Ready(start.offset);
                }
            }
            Down::Update(update, snapshot) => self.update(now, &update, snapshot)?,
        }
        Ok(())
    }

    /// Runs a rendered frame with the controls as they stand, and gives the packet to send.
    /// [`view`](Self::view) then holds what to draw.
    pub fn frame(&mut self, now: ClientTime, input: Input) -> Option<&[u8]> {
        let now = self.pacer.as_mut().map_or(now, |pacer| pacer.frame(now));
        let send = self.advance(now, input);
        if let (Some(game), Phase::Playing { .. }) = (&mut self.game, &self.phase) {
            game.world.draw(now, &mut self.view);
            game.outbox.draw(&mut self.view);
        }
        send.then(|| self.writer.bytes())
    }

    fn is_on_deadlines(&self) -> bool {
        self.game.as_ref().is_some_and(|game| game.deadline_pacing)
    }

    /// When to call [`deadline`](Self::deadline), if the server has asked for each command to be
    /// made on its own deadline. It can change with every packet, frame and deadline.
    pub fn next_deadline(&self) -> Option<ClientTime> {
        match &self.phase {
            Phase::Playing { clock, .. } if self.is_on_deadlines() => Some(clock.next_deadline()),
            _ => None,
        }
    }

    /// Makes the commands that are due without drawing, and gives the packet to send.
    pub fn deadline(&mut self, now: ClientTime, input: Input) -> Option<&[u8]> {
        self.advance(now, input).then(|| self.writer.bytes())
    }

    /// Whether the command clock is set and running.
    pub fn is_playing(&self) -> bool {
        matches!(self.phase, Phase::Playing { .. })
    }

    /// The command clock's offset, while playing.
    pub fn offset(&self) -> Option<Offset> {
        match &self.phase {
            Phase::Playing { clock, .. } => Some(clock.offset()),
            _ => None,
        }
    }

    /// The newest target that the server has sent, while playing.
    pub fn target(&self) -> Option<Offset> {
        match &self.phase {
            Phase::Playing { clock, .. } => Some(clock.target()),
            _ => None,
        }
    }

    /// What the last frame drew.
    pub fn view(&self) -> &View {
        &self.view
    }

    fn adopt(&mut self, settings: &Settings) {
        match &mut self.game {
            Some(game) if settings.revision <= game.revision => {}
            Some(game) => {
                game.revision = settings.revision;
                game.deadline_pacing = settings.deadline_pacing;
                game.world.set_policy(settings.world_policy);
            }
            None => {
                self.game = Some(Game {
                    revision: settings.revision,
                    timing: settings.timing,
                    deadline_pacing: settings.deadline_pacing,
                    outbox: Outbox::new(settings),
                    world: World::new(settings),
                });
            }
        }
    }

    fn update(
        &mut self,
        now: ClientTime,
        update: &Update,
        snapshot: Option<Reader>,
    ) -> Result<(), WireError> {
        let (Some(game), Phase::Playing { clock, tick, .. }) = (&mut self.game, &mut self.phase)
        else {
            return Ok(());
        };
        if update.epoch != self.epoch {
            return Ok(());
        }
        if update.resync || game.world.time(update.tick) - (now + clock.offset()) > BEHIND {
            self.resync();
            return Ok(());
        }
        if let Some(mut reader) = snapshot
            && let Some(own) = game.world.receive(now, update.tick, &mut reader)?
        {
            game.outbox
                .reconcile(&own, game.world.weather(), self.compensation);
        }
        if update.tick > *tick {
            *tick = update.tick;
            clock.steer(update.target);
            game.outbox.acknowledge(update.wanted);
        }
        Ok(())
    }

    fn notice_pause(&mut self, now: ClientTime) {
        if matches!(self.phase, Phase::Playing { ran, .. } if now - ran > AWAY) {
            self.resync();
        }
    }

    fn resync(&mut self) {
        self.epoch += 1;
        self.phase = Phase::Probing;
    }

    /// Moves the command clock on, and says whether that left a packet in the writer.
    fn advance(&mut self, mut now: ClientTime, input: Input) -> bool {
        self.notice_pause(now);
        match self.phase {
            Phase::Playing { ran, .. } if ran - now > SET_BACK => self.resync(),
            Phase::Playing { ran, .. } => now = now.max(ran),
            _ => {}
        }
        if let (Some(game), &Phase::Ready(offset)) = (&mut self.game, &self.phase) {
            let clock = CommandClock::new(game.timing, now, offset);
            game.outbox.restart(clock.next_command());
            game.world.restart();
            self.phase = Phase::Playing {
                clock,
                ran: now,
                tick: -1,
            };
        }
        let rested = self
            .last_sent
            .is_none_or(|sent| (now - sent).abs() >= LEAST_GAP);
        let on_deadlines = self.is_on_deadlines();
        let revision = self.game.as_ref().map_or(0, |game| game.revision);
        if let (Some(game), Phase::Playing { clock, ran, .. }) = (&mut self.game, &mut self.phase) {
            game.outbox.sample(input, game.world.seen());
            let made = game.outbox.make(clock, now, now - *ran, on_deadlines);
            *ran = now;
            if !made && (on_deadlines || !rested) {
                return false;
            }
            let head = Commands {
                epoch: self.epoch,
                revision,
                sequence: self.sequence,
                sent: now,
                offset: clock.offset(),
                snapshot: game.world.newest(),
                report: game.world.report(),
                ..Commands::default()
            };
            game.outbox.write(head, &mut self.writer);
            self.sequence += 1;
        } else if rested {
            Probe {
                epoch: self.epoch,
                revision,
                sent: now,
            }
            .write(&mut self.writer);
        } else {
            return false;
        }
        self.last_sent = Some(now);
        true
    }
}
