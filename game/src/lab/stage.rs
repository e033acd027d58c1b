//! A test in progress: its game, whoever watches it, and the values so far.

use crate::harness::{Event, Harness, Player};
use crate::{ClientId, Policies, ServerConfig};
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use slackline_throttle::{Micros, ServerTime};

use crate::lab::{LabError, Measure, Setup};

/// Longer than any policy's history, so that the first repeat is like the last.
const WARM_UP: Micros = Micros::millis(10_000);

/// Where in a test a step of the game falls.
#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    /// What the step did.
    pub event: Event,
    /// Names the game. A test may play several, and time starts again with each.
    pub take: &'static str,
    /// Counts from 0; `None` while the clocks settle.
    pub repeat: Option<u32>,
    /// Who plays what. The first acts, and the second is its opponent.
    pub roles: &'a [(&'static str, ClientId)],
}

pub(crate) struct Stage<'a> {
    pub setup: &'a Setup,
    pub game: Harness,
    pub rng: ChaCha8Rng,
    watcher: &'a mut dyn FnMut(&Harness, &Moment),
    take: &'static str,
    repeat: Option<u32>,
    roles: Vec<(&'static str, ClientId)>,
    values: Vec<(String, Vec<Option<f64>>)>,
}

impl<'a> Stage<'a> {
    /// Opens the take `arena`, on the setup's server.
    pub fn new(
        setup: &'a Setup,
        watcher: &'a mut dyn FnMut(&Harness, &Moment),
    ) -> Result<Self, LabError> {
        Ok(Self {
            setup,
            game: Harness::new(setup.server.clone(), ServerTime::ZERO)?,
            rng: setup.rng(0),
            watcher,
            take: "arena",
            repeat: None,
            roles: Vec::new(),
            values: Vec::new(),
        })
    }

    /// Starts another game, with nobody in it.
    pub fn open(&mut self, take: &'static str, config: ServerConfig) -> Result<(), LabError> {
        self.game = Harness::new(config, ServerTime::ZERO)?;
        (self.take, self.repeat) = (take, None);
        self.roles.clear();
        Ok(())
    }

    pub fn join(
        &mut self,
        role: &'static str,
        player: Player,
        policies: &Policies,
    ) -> Result<ClientId, LabError> {
        let id = self.game.join(player, policies)?;
        self.roles.push((role, id));
        Ok(id)
    }

    pub fn warm_up(&mut self) {
        self.wait(WARM_UP);
    }

    /// Starts a repeat, with empty logs.
    pub fn begin(&mut self, repeat: u32) {
        self.repeat = Some(repeat);
        for &(_, id) in &self.roles {
            self.game.take_log(id);
        }
    }

    /// [`Harness::step`], shown to the watcher.
    pub fn step(&mut self, until: ServerTime) -> Option<Event> {
        let event = self.game.step(until)?;
        let moment = Moment {
            event,
            take: self.take,
            repeat: self.repeat,
            roles: &self.roles,
        };
        (self.watcher)(&self.game, &moment);
        Some(event)
    }

    pub fn wait(&mut self, span: Micros) {
        let until = self.game.now() + span;
        while self.step(until).is_some() {}
    }

    /// A span from nothing up to `most`.
    pub fn some_of(&mut self, most: Micros) -> Micros {
        most.scaled(self.rng.random())
    }

    /// Keeps one repeat's value, or `None` if the thing never happened. The name ends in its unit.
    pub fn record(&mut self, name: &str, value: impl Into<Option<f64>>) {
        let value = value.into().filter(|value| value.is_finite());
        match self.values.iter_mut().find(|(known, _)| known == name) {
            Some((_, values)) => values.push(value),
            None => self.values.push((name.into(), vec![value])),
        }
    }

    pub fn measures(self) -> Vec<Measure> {
        let measure = |(name, values): (String, Vec<_>)| Measure::new(name, &values);
        self.values.into_iter().map(measure).collect()
    }
}
