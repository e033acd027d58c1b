//! A policy that falls slowly, and rises faster with each late command.
//!
//! Like DDNet's client, it learns only from commands that have arrived, and follows the newest of
//! them. An outage therefore hardly moves it: the burst that ends one ends with a fresh command.

use super::interface::{Choice, Kind, Observation, Policy};
use super::keys::{Key, MARGIN, Range};
use crate::{Micros, Reason};

pub(super) const DDNET: Kind = Kind {
    name: "ddnet",
    about: "DDNet-style: falls slowly toward the need, and rises faster with each late command",
    keys: &[
        Key::new("fall", Range::Number(0.001, 100.0), "0.3")
            .about("the share of a surplus that is removed in a second"),
        Key::new("rise", Range::Number(0.001, 100.0), "2")
            .about("the same for a deficit, while no command is late"),
        Key::new("spike", Range::Ms(0, 10_000), "50")
            .about("a command that is later than this is ignored, unless others follow"),
        MARGIN.with_default("10"),
    ],
    build: |params, timing| {
        Box::new(Ddnet {
            fall: params.number("fall"),
            rise: params.number("rise"),
            spike: params.duration("spike"),
            margin: params.duration("margin"),
            tick_s: timing.tick.ms() / 1e3,
            newest_delay: None,
            state: None,
        })
    },
};

/// A late command doubles the rate of rise until it is past this, in shares a second.
const FAST_RISE: f64 = 30.0;
/// What is left of that rate after a command that is on time.
const RISE_DECAY: f64 = 0.95;
/// A spike adds this to the spike score, and a command that is on time takes 1 away.
const SPIKE_WEIGHT: u32 = 5;
/// Spikes are ignored while the score is below this.
const SPIKES_TO_FOLLOW: u32 = 3 * SPIKE_WEIGHT;
const MAX_SPIKE_SCORE: u32 = 10 * SPIKE_WEIGHT;

/// DDNet's rule for how fast a clock rises, and for which late commands it ignores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RiseRate {
    /// The share of a deficit that is removed in a second.
    pub now: f64,
    base: f64,
    spike_score: u32,
}

impl RiseRate {
    pub fn new(base: f64) -> Self {
        Self {
            now: base,
            base,
            spike_score: 0,
        }
    }

    /// Takes a command that was `late`. Returns false if it is to be ignored, as a lone spike.
    pub fn update(&mut self, late: Micros, spike: Micros) -> bool {
        if late <= Micros::ZERO {
            self.spike_score = self.spike_score.saturating_sub(1);
            self.now = (self.now * RISE_DECAY).max(self.base);
            return true;
        }
        if late > spike {
            self.spike_score = (self.spike_score + SPIKE_WEIGHT).min(MAX_SPIKE_SCORE);
        }
        let is_followed = late <= spike || self.spike_score >= SPIKES_TO_FOLLOW;
        if is_followed && self.now < FAST_RISE {
            self.now *= 2.0;
        }
        is_followed
    }
}

struct Ddnet {
    fall: f64,
    rise: f64,
    spike: Micros,
    margin: Micros,
    tick_s: f64,
    /// Of the last packet since the last tick.
    newest_delay: Option<Micros>,
    state: Option<State>,
}

struct State {
    /// The smoothed need.
    level: Micros,
    /// The last need that was not ignored.
    need: Micros,
    rise: RiseRate,
}

impl Policy for Ddnet {
    fn packet(&mut self, _: Micros, delay: Micros) {
        self.newest_delay = Some(delay);
    }

    fn tick(&mut self, seen: &Observation) -> Choice {
        let state = self.state.get_or_insert(State {
            level: seen.need,
            need: seen.need,
            rise: RiseRate::new(self.rise),
        });
        if let Some(delay) = self.newest_delay.take() {
            // The tick's need is the oldest command's. The newest waited at most a frame.
            let need = seen.need.min(delay + seen.frame_time);
            if state.rise.update(need - seen.offset, self.spike) {
                state.need = need;
            }
        }
        let gap = state.need - state.level;
        let rate = if gap > Micros::ZERO {
            state.rise.now
        } else {
            self.fall
        };
        state.level += gap.scaled((rate * self.tick_s).min(1.0));
        Choice::new(state.level, self.margin, Reason::Smoothed)
    }

    fn reset(&mut self) {
        (self.newest_delay, self.state) = (None, None);
    }
}
