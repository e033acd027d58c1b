//! The demo's client: it samples the controls, predicts the player and draws the others.

mod prediction;
mod view;

use slackline_session::codec::{DecodeError, MAX_PACKET};
use slackline_session::{ClientSession, Feedback, Rejected, Settings};
use slackline_throttle::{ClientTime, CommandClock, FramePacer, Offset, Pacing};

use self::prediction::Prediction;
pub use self::view::View;
use crate::input::Input;
use crate::mode::Mode;
use crate::snapshot::{History, MAX_SEATS, Viewpoint};
use crate::vehicles::Weather;
use crate::wire::{AimedInput, read_snapshot};

/// One connection's client. It learns everything that it needs from the server.
pub struct Client {
    session: ClientSession<AimedInput>,
    /// `None` until the server's settings have come.
    game: Option<Game>,
    /// The next command: the controls as last read, with every tap since the last command.
    next: AimedInput,
    /// What the last frame showed.
    viewpoint: Viewpoint,
    view: View,
    compensation: bool,
    pacer: Option<FramePacer>,
}

struct Game {
    seat: usize,
    mode: Mode,
    history: History,
    prediction: Prediction,
}

impl Game {
    fn new(settings: &Settings) -> Result<Self, DecodeError> {
        let (timing, [seat, mode]) = (settings.timing, settings.user_data);
        let mode = Mode::from_byte(mode).ok_or(DecodeError::OutOfRange("mode"))?;
        if usize::from(seat) >= MAX_SEATS {
            return Err(DecodeError::OutOfRange("seat"));
        }
        let interval = timing.tick * settings.snapshot_ticks.into();
        Ok(Self {
            seat: seat.into(),
            mode,
            history: History::new(mode, timing.tick, interval, timing.headroom),
            prediction: Prediction::new(mode, timing.quantum),
        })
    }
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
            session: ClientSession::new(),
            game: None,
            next: AimedInput::default(),
            viewpoint: Viewpoint::default(),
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
    ///
    /// # Errors
    /// If the packet is refused. Count that, and carry on.
    pub fn receive(&mut self, now: ClientTime, bytes: &[u8]) -> Result<(), Rejected> {
        let (feedback, mut rest) = Feedback::decode(bytes)?;
        self.session.handle_feedback(now, &feedback)?;
        let is_current = |epoch| self.session.clock().is_some() && epoch == self.session.epoch();
        match (feedback, &mut self.game) {
            (Feedback::Settings(settings), None) => match Game::new(&settings) {
                Ok(game) => self.game = Some(game),
                Err(unplayable) => {
                    // Take the settings back, so that the session does not start without a game.
                    self.session = ClientSession::new();
                    return Err(unplayable.into());
                }
            },
            (Feedback::Update(update), Some(game))
                if update.has_snapshot && is_current(update.epoch) =>
            {
                let read = read_snapshot(&mut rest, update.tick, &game.history, game.seat)?;
                if let Some((snapshot, own)) = read {
                    if game.history.newest().is_none_or(|it| update.tick > it.tick) {
                        let weather = Weather::from_scene(&snapshot.scene);
                        game.prediction.reconcile(&own, weather, self.compensation);
                    }
                    game.history.insert(snapshot);
                    self.session.handle_snapshot(now, update.tick);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Runs a rendered frame with the controls as they stand, and gives the packet to send.
    /// [`view`](Self::view) then holds what to draw.
    pub fn frame(&mut self, now: ClientTime, input: Input) -> Option<&[u8]> {
        let now = self.pacer.as_mut().map_or(now, |pacer| pacer.frame(now));
        self.advance(now, input);
        self.draw(now);
        self.packet()
    }

    /// When to call [`deadline`](Self::deadline), if the server has asked for each command to be
    /// made on its own deadline. It can change with every packet, frame and deadline.
    pub fn next_deadline(&self) -> Option<ClientTime> {
        match self.session.pacing() {
            Pacing::Deadline => self.session.poll_timeout(),
            Pacing::Frame => None,
        }
    }

    /// Makes the commands that are due without drawing, and gives the packet to send.
    pub fn deadline(&mut self, now: ClientTime, input: Input) -> Option<&[u8]> {
        self.advance(now, input);
        self.packet()
    }

    /// Whether the command clock is set and running.
    pub fn is_playing(&self) -> bool {
        self.session.clock().is_some()
    }

    /// The command clock's offset, while playing.
    pub fn offset(&self) -> Option<Offset> {
        self.session.clock().map(CommandClock::offset)
    }

    /// The newest target that the server has sent, while playing.
    pub fn target(&self) -> Option<Offset> {
        self.session.clock().map(CommandClock::target)
    }

    /// What the last frame drew.
    pub fn view(&self) -> &View {
        &self.view
    }

    fn advance(&mut self, now: ClientTime, input: Input) {
        if !self.is_playing() {
            self.next = AimedInput::default();
            self.game.iter_mut().for_each(|it| it.prediction.restart());
        }
        self.sample(input);
        self.session.advance(now, |number| {
            let command = self.next;
            self.next.input = command.input.held();
            if let Some(game) = &mut self.game {
                game.prediction.push(number, command.input);
            }
            command
        });
    }

    /// Reads the controls. A tap waits for the next command, and a shot keeps the aim that it was
    /// fired with, so that neither depends on how frames and commands line up.
    fn sample(&mut self, input: Input) {
        let before = self.next.input;
        let input = Input {
            dash: input.dash || before.dash,
            ..input
        };
        if before.fire {
            let Input {
                fire, yaw, pitch, ..
            } = before;
            self.next.input = Input {
                fire,
                yaw,
                pitch,
                ..input
            };
        } else {
            self.next = AimedInput {
                input,
                viewpoint: self.viewpoint,
            };
        }
    }

    fn packet(&mut self) -> Option<&[u8]> {
        let packet = self.session.poll_transmit(MAX_PACKET);
        packet.expect("one command of ours fits a packet")
    }

    fn draw(&mut self, now: ClientTime) {
        let (Some(game), Some(_)) = (&mut self.game, self.session.clock()) else {
            return;
        };
        let view = &mut self.view;
        view.seat = game.seat;
        view.mode = game.mode;
        game.prediction.draw(view);
        if let Some(time) = self.session.advance_world(now)
            && let Some(viewpoint) = game.history.around(time)
            && let Some(bodies) = game.history.bodies(viewpoint)
        {
            self.viewpoint = viewpoint;
            view.others = bodies;
            view.others[game.seat] = None;
            view.time = Some(time);
            view.buffered = self.session.world_buffered().unwrap_or_default();
        }
    }
}
