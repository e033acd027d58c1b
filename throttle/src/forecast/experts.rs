//! Simple rules that compete with the network, for the links that it gets wrong.
//!
//! The experts work in rounds of two steps, to save time. In each, every expert names a target. Each has a clock of its own, which follows those
//! targets at the real slew and after the real lag, and is charged what the need would have cost at
//! that offset. The need does not depend on who is followed, so all are scored alike, all the time.
//! The network leads unless another has been clearly cheaper.

use super::constant::Histogram;
use super::cost_model::CostModel;
use super::features::{DelayTrend, STEP};
use super::lag::{Lag, MAX_LAG};
use super::math::{index_of_min, larger, smaller, toward};
use super::needs::{MAX_WINDOW, Needs};
use crate::period::Estimator;
use crate::{Micros, Reason};

/// The steps in a round. All other counts here are of rounds.
pub(crate) const ROUND: u32 = 2;

#[derive(Clone, Copy)]
enum Rule {
    Network,
    /// The smoothed delay and a frame, carried on along its trend while that rises.
    Rise,
    /// The max need of so many rounds.
    Window(usize),
    /// The max need of one period, as the estimator at this index of `ESTIMATORS` finds it.
    Period(usize),
    /// The constant that would have cost least.
    Constant,
}

const COUNT: usize = 12;
/// Each expert's rule, and its margin in milliseconds. The first is the network itself, and the
/// second the network with a learned margin.
const RULES: [(Rule, f32); COUNT] = [
    (Rule::Network, 0.0),
    (Rule::Network, 0.0),
    (Rule::Rise, 3.0),
    (Rule::Window(2), 14.0),
    (Rule::Window(13), 3.0),
    (Rule::Window(32), 1.0),
    (Rule::Window(96), 1.0),
    (Rule::Window(MAX_WINDOW), 1.0),
    (Rule::Period(0), 1.0),
    (Rule::Period(1), 1.0),
    (Rule::Period(2), 1.0),
    (Rule::Constant, 1.0),
];
/// These experts see too little to know the peaks, so they learn their margins from the cost.
const LEARNERS: std::ops::Range<usize> = 1..5;
const ESTIMATORS: [(Estimator, Reason); 3] = [
    (Estimator::Crossings, Reason::ExpertCrossings),
    (Estimator::Acf, Reason::ExpertAcf),
    (Estimator::Psd, Reason::ExpertPsd),
];

/// Scoring starts after this many rounds, and an expert can lead after twice as many. Until a lag
/// before scoring, each clock jumps to its target, so that no expert pays for where it started.
const WARM_UP: usize = 32;
/// Costs are means over about this many rounds, which is 32 s.
const MEMORY: f32 = 1000.0;
/// An expert takes the lead from the network at this share of its cost, and gives it back above the
/// next. From another expert it takes the lead at the last.
const TAKE_LEAD: f32 = 0.88;
const KEEP_LEAD: f32 = 0.95;
const CHANGE_LEAD: f32 = 0.97;
/// A margin falls by this many milliseconds a round while nothing starves: 0.2 ms a second.
const LEARNING_RATE: f32 = 0.006;
/// Rounds between two searches for a period, by each estimator in turn.
const SEARCH_EVERY: usize = 64;
/// Rounds between two choices of the cheapest constant, and the share of the histogram that each
/// leaves. Its memory is then 16 s.
const CHOOSE_EVERY: usize = 48;
const FADE: f32 = 0.904;

/// What the experts are told in a round, in milliseconds.
pub(crate) struct RoundInput {
    /// The need of each of its steps.
    pub needs: [f32; ROUND as usize],
    pub link: DelayTrend,
    pub min_delay: f32,
    /// The offset that the client reports, and the target that it was last sent.
    pub offset: f32,
    pub last_target: f32,
    /// The network's new target.
    pub network: f32,
}

/// The expert that leads in place of the network.
#[derive(Clone, Copy)]
pub(crate) struct Leader {
    /// In milliseconds.
    pub target: f64,
    pub window: Option<Micros>,
    pub reason: Reason,
}

/// All times are milliseconds.
pub(crate) struct Experts {
    cost_model: CostModel,
    rounds: usize,
    /// Each expert's offset over the last rounds, in a ring, had its targets arrived at once.
    clocks: [[f32; COUNT]; MAX_LAG],
    margins: [f32; COUNT],
    /// The mean cost of a command lately.
    costs: [f32; COUNT],
    leader: usize,
    lag: Lag,
    needs: Needs,
    /// Each estimator's period in rounds, if it found one.
    periods: [Option<usize>; 3],
    histogram: Histogram,
    /// The cheapest constant, above the min delay.
    constant: f32,
}

impl Experts {
    pub fn new(cost_model: CostModel) -> Self {
        Self::with(cost_model, Needs::new())
    }

    fn with(cost_model: CostModel, needs: Needs) -> Self {
        Self {
            cost_model,
            rounds: 0,
            clocks: [[0.0; COUNT]; MAX_LAG],
            margins: RULES.map(|(_, margin)| margin),
            costs: [0.0; COUNT],
            leader: 0,
            lag: Lag::default(),
            needs,
            periods: [None; 3],
            histogram: Histogram::new(),
            constant: 0.0,
        }
    }

    /// Forgets the past without allocating.
    pub fn reset(&mut self) {
        *self = Self::with(self.cost_model, self.needs.emptied());
    }

    /// Plays a round, and says who leads if the network does not.
    pub fn round(&mut self, seen: &RoundInput) -> Option<Leader> {
        let length = STEP * ROUND.into();
        let max_move = (self.cost_model.slew * length.ms()) as f32;
        let lag = self.lag.update(seen.last_target, seen.offset, max_move);
        if self.rounds >= WARM_UP {
            self.score(seen.needs, lag);
        }
        self.remember(seen);
        let targets = self.targets(seen, lag);
        let mut clocks = self.clocks[(self.rounds + MAX_LAG - 1) % MAX_LAG];
        let limit = if self.rounds + MAX_LAG < WARM_UP {
            f32::MAX
        } else {
            max_move
        };
        for (clock, target) in clocks.iter_mut().zip(targets) {
            *clock = toward(*clock, target, limit);
        }
        self.clocks[self.rounds % MAX_LAG] = clocks;
        self.rounds += 1;
        if self.rounds >= 2 * WARM_UP {
            self.elect();
        }
        let (window, reason) = match RULES[self.leader].0 {
            Rule::Network if self.leader == 0 => return None,
            Rule::Network => (None, Reason::ExpertMargin),
            Rule::Rise => (None, Reason::ExpertTrend),
            Rule::Window(rounds) => (Some(rounds), Reason::ExpertWindow),
            Rule::Period(at) => (Some(self.periods[at]?), ESTIMATORS[at].1),
            Rule::Constant => (None, Reason::ExpertConstant),
        };
        Some(Leader {
            target: targets[self.leader].into(),
            window: window.map(|rounds| length * rounds as i64),
            reason,
        })
    }

    fn targets(&self, seen: &RoundInput, lag: usize) -> [f32; COUNT] {
        let CostModel {
            price,
            extrapolation,
            allowance,
            ..
        } = self.cost_model;
        // Where extrapolating is cheaper than buffering, a command only has to escape prediction.
        let (spare, lowest) = match extrapolation < smaller(allowance, price) {
            true => (allowance as f32, seen.link.min as f32),
            false => (0.0, f32::MIN),
        };
        let cover = |need: f32| larger(need - spare, lowest);
        // The smoothed delay is itself a round old.
        let steps_ahead = ((lag + 1) * ROUND as usize) as f64;
        let level = |rule| match rule {
            Rule::Network => seen.network,
            Rule::Rise => {
                cover((seen.link.smoothed + seen.link.trend.max(0.0) * steps_ahead) as f32)
            }
            Rule::Window(rounds) => cover(self.needs.max(rounds)),
            Rule::Period(at) => {
                self.periods[at].map_or(seen.network, |it| cover(self.needs.max(it)))
            }
            Rule::Constant => seen.min_delay + self.constant,
        };
        std::array::from_fn(|at| level(RULES[at].0) + self.margins[at])
    }

    /// Charges each expert for `needs`, and moves the learners' margins down the cost's slope.
    fn score(&mut self, needs: [f32; ROUND as usize], lag: usize) {
        let (offsets, cost_model) = (
            self.clocks[(self.rounds + MAX_LAG - lag) % MAX_LAG],
            self.cost_model,
        );
        // With a gain of 1/n, a new average is the plain mean of its first n samples.
        let gain = 1.0 / smaller((self.rounds - WARM_UP + 1) as f32, MEMORY);
        for (mean, offset) in self.costs.iter_mut().zip(offsets) {
            let cost =
                (cost_model.cost(offset - needs[0]) + cost_model.cost(offset - needs[1])) / 2.0;
            // The nanosecond keeps a cost of zero from decaying into slow subnormals.
            *mean += gain * (cost + 1e-6 - *mean);
        }
        for (margin, offset) in self.margins[LEARNERS].iter_mut().zip(&offsets[LEARNERS]) {
            let slope =
                (cost_model.slope(offset - needs[0]) + cost_model.slope(offset - needs[1])) / 2.0;
            *margin = smaller(
                larger(*margin + smaller(-LEARNING_RATE * slope, 4.0), -10.0),
                30.0,
            );
        }
    }

    /// Keeps the need, and now and then works out the answers that take longer.
    fn remember(&mut self, seen: &RoundInput) {
        self.needs.push(larger(seen.needs[0], seen.needs[1]));
        for need in seen.needs {
            self.histogram.push(need - seen.min_delay);
        }
        // Rounds count from each client's first packet, which spreads this work over the ticks.
        if self.rounds.is_multiple_of(CHOOSE_EVERY) {
            self.constant = self.histogram.cheapest(&self.cost_model);
            self.histogram.fade(FADE);
        }
        if self.rounds % SEARCH_EVERY == SEARCH_EVERY - 1 {
            let turn = self.rounds / SEARCH_EVERY % ESTIMATORS.len();
            self.periods[turn] = self.needs.period(ESTIMATORS[turn].0);
        }
    }

    fn elect(&mut self) {
        let costs = &self.costs;
        if costs[self.leader] > KEEP_LEAD * costs[0] {
            self.leader = 0;
        }
        let bar = costs[self.leader]
            * if self.leader == 0 {
                TAKE_LEAD
            } else {
                CHANGE_LEAD
            };
        if costs.iter().fold(false, |any, &cost| any | (cost < bar)) {
            self.leader = index_of_min(costs);
        }
    }
}
