//! What a simulated player does with the commands that come due: shoot, and lose patience.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::{Fate, Micros};

/// The share of commands that fire a shot: about two a second.
const FIRING_SHARE: f64 = 1.0 / 32.0;

pub struct Behaviour {
    random: ChaCha8Rng,
    /// The chance that a shot hits, if its command is on time.
    skill: f64,
    /// How much more starved time the player puts up with. `None` never quits.
    patience: Option<Micros>,
    quantum: Micros,
    pub shots: u32,
    pub hits: u32,
}

impl Behaviour {
    /// Skill is even from 20% to 60%, and patience exponential about `mean_patience`.
    pub fn new(seed: u64, mean_patience: Option<Micros>, quantum: Micros) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let relative_patience = -(1.0 - random.random::<f64>()).ln();
        Self {
            skill: random.random_range(0.2..0.6),
            random,
            patience: mean_patience.map(|mean| mean.scaled(relative_patience)),
            quantum,
            shots: 0,
            hits: 0,
        }
    }

    /// A shot whose command starves is a miss, so losing shots cannot raise the hit rate.
    pub fn handle_command(&mut self, fate: Fate) {
        let is_on_time = matches!(fate, Fate::OnTime { .. });
        if self.random.random_bool(FIRING_SHARE) {
            self.shots += 1;
            self.hits += u32::from(self.random.random_bool(self.skill) && is_on_time);
        }
        if !is_on_time {
            self.patience = self.patience.map(|left| left - self.quantum);
        }
    }

    pub fn has_quit(&self) -> bool {
        self.patience.is_some_and(|left| left < Micros::ZERO)
    }
}
