//! Client-side prediction: the player's commands, played ahead of the server.

use std::collections::VecDeque;

use slackline_session::MAX_COMMANDS;
use slackline_throttle::{CommandNumber, Micros};

use super::view::View;
use crate::arena::{Body, combat};
use crate::input::Input;
use crate::mode::Mode;
use crate::vehicles::Weather;
use crate::wire::Own;

pub(super) struct Prediction {
    quantum: Micros,
    mode: Mode,
    /// The newest commands, consecutive and ending before `end`.
    inputs: VecDeque<Input>,
    end: CommandNumber,
    /// The player in the newest snapshot.
    confirmed: Option<Body>,
    /// The weather in the newest snapshot, which is assumed to hold.
    weather: Weather,
    compensation: bool,
    /// `confirmed`, with every later command played on top.
    predicted: Option<Own>,
    /// Millimetres by which the server has moved the prediction since the last frame.
    correction: f64,
}

impl Prediction {
    pub fn new(mode: Mode, quantum: Micros) -> Self {
        Self {
            quantum,
            mode,
            inputs: VecDeque::with_capacity(MAX_COMMANDS),
            end: CommandNumber::default(),
            confirmed: None,
            weather: Weather::default(),
            compensation: true,
            predicted: None,
            correction: 0.0,
        }
    }

    /// Drops everything from before the clock is set again.
    pub fn restart(&mut self) {
        self.inputs.clear();
        self.predicted = None;
    }

    /// Plays a command that was just made.
    pub fn push(&mut self, number: CommandNumber, input: Input) {
        if self.inputs.len() == MAX_COMMANDS {
            self.inputs.pop_front();
        }
        self.inputs.push_back(input);
        self.end = number + 1;
        self.predict();
    }

    /// Starts again from the server's state, and replays the commands that it does not include.
    pub fn reconcile(&mut self, own: &Own, weather: Weather, compensation: bool) {
        self.confirmed = Some(own.body);
        self.weather = weather;
        self.compensation = compensation;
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
        let behind = (self.end - own.next).clamp(0, self.inputs.len() as i64) as usize;
        for &input in self.inputs.range(self.inputs.len() - behind..) {
            self.mode
                .step(&mut own.body, input, self.weather, self.quantum);
            if self.mode == Mode::Arena {
                combat::pull_trigger(&mut own.body, input);
            }
        }
        own.next = own.next.max(self.end);
    }

    pub fn draw(&mut self, view: &mut View) {
        view.own = self.predicted.map(|own| own.body).or(view.own);
        view.weather = self.weather;
        view.confirmed = self.confirmed;
        view.command = (!self.inputs.is_empty()).then(|| self.end + -1);
        view.correction = std::mem::take(&mut self.correction);
    }
}
