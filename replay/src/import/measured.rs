//! What a game's own server measured of a player, as a slack log has it.

use std::{ops::RangeInclusive, sync::Arc};

use serde::Serialize;
use slackline_throttle::{Fate, Micros};

use crate::run::{Score, Settings};

/// One player's figures over all of their inputs, with no warm-up.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Measured {
    /// The player, if the log names one.
    pub player: Option<String>,
    /// The tick's length, unless the log is too short to show it.
    pub quantum_ms: Option<f64>,
    /// The mean slack, with late inputs as 0.
    pub measured_buffering_ms: f64,
    /// The share of inputs that were late, from 0 to 1. A slack of 0 is on time.
    pub measured_starved_share: f64,
    /// Each input's time in the trace, and its slack.
    #[serde(skip)]
    inputs: Arc<[(Micros, Micros)]>,
}

impl Measured {
    pub(super) fn new(inputs: Vec<(Micros, Micros)>, quantum_ms: Option<f64>) -> Self {
        let all = score(inputs.iter().map(|it| it.1), &Settings::default());
        Self {
            player: None,
            quantum_ms,
            measured_buffering_ms: all.buffering_ms(),
            measured_starved_share: all.starved_share(),
            inputs: inputs.into(),
        }
    }

    /// What the inputs cost at the prices of `settings`, in the time that a replay scores.
    /// `None` if there was no input then.
    pub fn cost_ms(&self, settings: &Settings) -> Option<f64> {
        let scored = settings.warm_up..=self.inputs.last()?.0 - settings.tail;
        let score = score(self.within(scored).map(|it| it.1), settings);
        (score.commands > 0).then(|| score.cost_ms())
    }

    /// The mean time between two inputs.
    pub fn mean_gap(&self) -> Micros {
        let length = self.inputs.last().map_or(Micros::ZERO, |it| it.0);
        length / (self.inputs.len() as i64 - 1).max(1)
    }

    /// The part that goes with [`Trace::cut`](crate::Trace::cut).
    pub fn cut(&self, from: Micros, to: Micros) -> Self {
        let first = self.within(from..=to).next().map_or(from, |it| it.0);
        let inputs = self
            .within(from..=to)
            .map(|(time, slack)| (time - first, slack));
        Self {
            player: self.player.clone(),
            ..Self::new(inputs.collect(), self.quantum_ms)
        }
    }

    fn within(&self, times: RangeInclusive<Micros>) -> impl Iterator<Item = (Micros, Micros)> {
        self.inputs
            .iter()
            .copied()
            .filter(move |it| times.contains(&it.0))
    }
}

fn score(slacks: impl Iterator<Item = Micros>, settings: &Settings) -> Score {
    let mut score = settings.empty_score();
    slacks.for_each(|slack| score.count(Fate::of(slack, &settings.timing)));
    score
}
