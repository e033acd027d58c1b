//! The client's own commands: made from the controls, repeated until acknowledged, and played ahead
//! of the server to predict the player.

use std::collections::VecDeque;

use slackline_throttle::{ClientTime, CommandClock, CommandNumber, Micros, Timing};

use super::View;
use crate::arena::{Body, combat};
use crate::input::Input;
use crate::mode::Mode;
use crate::snapshot::Seen;
use crate::vehicles::Weather;
use crate::wire::{Command, Commands, MAX_COMMANDS, Own, Settings, Writer};

pub(super) struct Outbox {
    timing: Timing,
    mode: Mode,
    /// The newest commands, consecutive and ending before `end`.
    commands: VecDeque<Command>,
    end: CommandNumber,
    /// The first command that the server has not acknowledged.
    wanted: CommandNumber,
    /// The controls, with every tap since the last command.
    input: Input,
    /// What the pending shot was aimed at.
    seen: Seen,
    usual_frame: Option<Micros>,
    /// The server's last word on the player, and on the weather, which is taken to hold.
    confirmed: Option<Body>,
    weather: Weather,
    compensation: bool,
    /// The server's word, with every later command played on top.
    predicted: Option<Own>,
    /// Millimetres by which the server has moved the prediction since the last frame.
    correction: f64,
}

impl Outbox {
    pub fn new(settings: &Settings) -> Self {
        Self {
            timing: settings.timing,
            mode: settings.mode,
            confirmed: None,
            weather: Weather::default(),
            compensation: true,
            commands: VecDeque::with_capacity(MAX_COMMANDS),
            end: CommandNumber::default(),
            wanted: CommandNumber::default(),
            input: Input::default(),
            seen: Seen::default(),
            usual_frame: None,
            predicted: None,
            correction: 0.0,
        }
    }

    /// Drops everything from before the clock was set.
    pub fn restart(&mut self, first: CommandNumber) {
        self.commands.clear();
        (self.end, self.wanted) = (first, first);
        self.input = Input::default();
        self.predicted = None;
    }

    /// Reads the controls. A tap waits for the next command, and a shot keeps the aim it was fired
    /// with, so that neither depends on how frames and commands line up.
    pub fn sample(&mut self, input: Input, seen: Seen) {
        let before = self.input;
        self.input = Input {
            dash: input.dash || before.dash,
            ..input
        };
        if before.fire {
            (self.input.fire, self.input.yaw, self.input.pitch) = (true, before.yaw, before.pitch);
        } else {
            self.seen = seen;
        }
    }

    /// Makes the commands that the clock has passed, `frame` after the last call, and says whether
    /// there were any.
    pub fn make(
        &mut self,
        clock: &mut CommandClock,
        now: ClientTime,
        frame: Micros,
        on_deadline: bool,
    ) -> bool {
        let long_frame = self.is_long(frame);
        let made = clock.advance(now);
        let any = made.len() > 0;
        for number in made {
            let late = now + clock.offset() - self.timing.due(number);
            let stalled = if on_deadline {
                late > self.timing.quantum / 8
            } else {
                long_frame
            };
            let command = Command {
                input: self.input,
                made_with: clock.offset(),
                stall: if stalled { late } else { Micros::ZERO },
                seen: if self.input.fire {
                    self.seen
                } else {
                    Seen::default()
                },
            };
            self.input = self.input.held();
            if self.commands.len() == MAX_COMMANDS {
                self.commands.pop_front();
            }
            self.commands.push_back(command);
            self.end = number + 1;
        }
        self.predict();
        any
    }

    /// Whether a frame is half as long again as this client's usual one.
    fn is_long(&mut self, frame: Micros) -> bool {
        if frame <= Micros::ZERO {
            return false;
        }
        let usual = *self.usual_frame.get_or_insert(frame);
        // One long frame must not make the next seem usual.
        self.usual_frame = Some(usual + (frame.min(usual * 2) - usual) / 16);
        frame > usual + usual / 2
    }

    pub fn acknowledge(&mut self, wanted: CommandNumber) {
        self.wanted = self.wanted.max(wanted);
    }

    /// Starts the prediction again from the server's word.
    pub fn reconcile(&mut self, own: &Own, weather: Weather, compensation: bool) {
        (self.confirmed, self.weather, self.compensation) = (Some(own.body), weather, compensation);
        let before = self.predicted.replace(*own);
        self.predict();
        if let (Some(before), Some(after)) = (before, self.predicted)
            && before.body.life == after.body.life
        {
            self.correction += before.body.distance(&after.body);
        }
    }

    fn predict(&mut self) {
        let Some(own) = self.predicted.as_mut().filter(|_| self.compensation) else {
            return;
        };
        let behind = (self.end - own.next).clamp(0, self.commands.len() as i64) as usize;
        for command in self.commands.range(self.commands.len() - behind..) {
            self.mode.step(
                &mut own.body,
                command.input,
                self.weather,
                self.timing.quantum,
            );
            if self.mode == Mode::Arena {
                combat::pull_trigger(&mut own.body, command.input);
            }
        }
        own.next = own.next.max(self.end);
    }

    pub fn draw(&mut self, view: &mut View) {
        view.own = self.predicted.map(|own| own.body).or(view.own);
        (view.mode, view.weather, view.confirmed) = (self.mode, self.weather, self.confirmed);
        view.command = (!self.commands.is_empty()).then(|| self.end + -1);
        view.correction = std::mem::take(&mut self.correction);
    }

    /// Writes every unacknowledged command or, if they do not fit, the newest: the oldest could no
    /// longer run.
    pub fn write(&self, mut head: Commands, writer: &mut Writer) {
        let mut count = (self.end - self.wanted).clamp(0, self.commands.len() as i64) as usize;
        loop {
            head.first = self.end + -(count as i64);
            head.write(writer, self.commands.range(self.commands.len() - count..));
            if !writer.overflowed() {
                return;
            }
            count -= count.div_ceil(16);
        }
    }
}
