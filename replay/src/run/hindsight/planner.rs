//! The cheapest path of the command clock, by dynamic programming over the commands.
//!
//! Let `t(k)` be the time at which the clock reaches command `k`. The slew limit `s` keeps
//! `t(k) − t(k−1)` between `quantum / (1 + s)` and `quantum / (1 − s)`, and what becomes of the
//! command depends only on `t(k)`. So the lowest cost of the commands up to `k` is
//!
//! ```text
//! best(k, t) = cost(k, t) + min over the allowed gaps of best(k − 1, t − gap)
//! ```
//!
//! `cost(k, t)` changes only where `t` passes a frame. `best` is therefore a step function of `t`,
//! and is kept exactly, with no grid.
//!
//! Where that would take too many steps, and always under deadline pacing, time is cut into cells,
//! and a command costs the least that it could anywhere in its cell. That can only lower the
//! total, so it is still a bound. The cells move on by the shortest gap with each command, and a
//! whole number of them spans the allowed gaps, so the error does not add up along the path.

use std::ops::RangeInclusive;

use slackline_throttle::{CommandNumber, Micros, Offset, Pacing, PredictWhen};

use super::{
    arrivals::{Arrivals, nanos},
    curve::Curve,
};
use crate::run::{settings::Settings, strategy::Strategy};

/// With more steps than this, the next command is costed by cells.
const MAX_STEPS: usize = 8192;
/// How many cells span the widest range of times that a command has.
const CELLS: i64 = 2048;
/// How far a deadline's rounding to microseconds can move a packet.
const DEADLINE_ROUNDING: i64 = 2000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    /// With its wait.
    OnTime(Micros),
    Late,
    /// Still missing at the tick that decides whether to predict.
    Overdue,
}

/// Times are in nanoseconds.
pub(super) struct Planner<'a> {
    settings: &'a Settings,
    arrivals: Arrivals,
    scored: RangeInclusive<i64>,
    /// The command that is made at time 0.
    pub first: i64,
    first_clock: i64,
    /// For each command from `first` on, the times that are worth trying.
    times: Vec<RangeInclusive<i64>>,
    /// The allowed gaps between two commands.
    gaps: RangeInclusive<i64>,
    cell: i64,
    /// An overdue command gets the one that is so many later predicted: under the `late` rule,
    /// the number that is extrapolated.
    pub lag: i64,
    /// Under the `run` rule the cost also depends on how many commands in a row have starved, so
    /// there is a curve for each count up to this.
    max_run: usize,
}

impl<'a> Planner<'a> {
    /// `floor` is that of the settings, and `min_delay` the trace's own.
    pub fn new(
        settings: &'a Settings,
        arrivals: Arrivals,
        scored: &RangeInclusive<CommandNumber>,
        [floor, min_delay]: [Micros; 2],
    ) -> Self {
        let timing = &settings.timing;
        let first_offset = settings.first_offset(floor) - Offset::ZERO;
        let is_late_rule = settings.predict_when(&Strategy::Hindsight) == PredictWhen::Late;
        let counts_runs = !is_late_rule && settings.has_cheap_extrapolation();
        let mut planner = Self {
            settings,
            arrivals,
            scored: scored.start().get()..=scored.end().get(),
            first: first_offset.get() / timing.quantum.get(),
            first_clock: nanos(first_offset),
            times: Vec::new(),
            gaps: 0..=0,
            cell: 0,
            lag: i64::from(timing.extrapolate) * i64::from(is_late_rule),
            max_run: timing.extrapolate as usize * usize::from(counts_runs),
        };
        planner.gaps = planner.gaps_to_gain(nanos(timing.quantum));
        // At this offset every command is overdue, so a lower one gains nothing.
        let hopeless = min_delay - timing.quantum * timing.extrapolate.into() - timing.tick;
        let lowest = hopeless.clamp(Micros::ZERO, first_offset);
        let highest = settings.ceiling(floor) - Offset::ZERO;
        planner.times = planner.times_worth_trying(nanos(lowest), nanos(highest));
        planner.fit_cells();
        planner
    }

    fn due(&self, command: i64) -> i64 {
        command * nanos(self.settings.timing.quantum)
    }

    /// The clock's reading when it reaches `command`. It starts past the first one.
    pub fn clock(&self, command: i64) -> i64 {
        self.due(command).max(self.first_clock)
    }

    /// The tick at which the server takes `command`.
    pub fn tick(&self, command: i64) -> i64 {
        let tick = nanos(self.settings.timing.tick);
        (self.due(command) + tick - 1) / tick * tick
    }

    fn rounding(&self) -> i64 {
        let is_rounded =
            self.settings.pacing == Pacing::Deadline && self.settings.timing.slew > 0.0;
        DEADLINE_ROUNDING * i64::from(is_rounded)
    }

    /// The times in which the clock can move on by `span`.
    fn gaps_to_gain(&self, span: i64) -> RangeInclusive<i64> {
        let (span, slew) = (span as f64, self.settings.timing.slew);
        let shortest = (span / (1.0 + slew)).floor() as i64 - self.rounding();
        shortest.max(1)..=(span / (1.0 - slew)).ceil() as i64 + self.rounding()
    }

    /// The allowed gaps between `command` and the one before.
    fn gaps_before(&self, command: i64) -> RangeInclusive<i64> {
        match command - self.first {
            0 => 0..=0,
            1 => self.gaps_to_gain(self.due(command) - self.first_clock),
            _ => self.gaps.clone(),
        }
    }

    /// For each command, the times that the clock can reach with an offset between these two.
    ///
    /// Under frame pacing, those before the latest path that starves nothing are left out too:
    /// a command that is made even earlier only waits longer.
    fn times_worth_trying(&self, lowest: i64, highest: i64) -> Vec<RangeInclusive<i64>> {
        let commands = self.first..=self.first.max(*self.scored.end());
        let (mut earliest, mut latest) = (vec![0], vec![0]);
        for (before, command) in commands.skip(1).enumerate() {
            let (gaps, due) = (self.gaps_before(command), self.due(command));
            earliest.push((earliest[before] + gaps.start()).max(due - highest));
            latest.push((latest[before] + gaps.end()).min(due - lowest + self.rounding()));
        }
        if self.settings.pacing == Pacing::Frame {
            let mut next = i64::MAX;
            for (at, time) in earliest.iter_mut().enumerate().rev() {
                let command = self.first + at as i64;
                let in_time = self.arrivals.last_frame_in_time(self.due(command));
                *time = in_time.unwrap_or(0).max(*time).min(latest[at]).min(next);
                next = *time - self.gaps_before(command).start();
            }
            for at in 1..earliest.len() {
                let longest = *self.gaps_before(self.first + at as i64).end();
                earliest[at] = earliest[at].min(earliest[at - 1] + longest);
            }
        }
        let pairs = earliest.into_iter().zip(latest);
        pairs.map(|(earliest, latest)| earliest..=latest).collect()
    }

    /// Widens the gaps to a whole number of cells: by nanoseconds, unless the slew is so low that
    /// they span less than one.
    fn fit_cells(&mut self) {
        let widths = self.times.iter().map(|times| times.end() - times.start());
        let min_cell = widths.max().unwrap_or(0) / CELLS + 1;
        let spread = self.gaps.end() - self.gaps.start();
        let count = (spread / min_cell).clamp(1, 256);
        self.cell = (spread / count + 1).max(min_cell);
        let added = count * self.cell - spread;
        let shortest = (self.gaps.start() - added / 2).max(1);
        self.gaps = shortest..=shortest + count * self.cell;
    }

    /// What becomes of `command` over `times`, as steps: each outcome with the time from which it
    /// holds.
    pub fn outcomes(
        &self,
        command: i64,
        times: &RangeInclusive<i64>,
        by_cells: bool,
    ) -> Vec<(i64, Outcome)> {
        let (due, deciding_tick) = (self.due(command), self.tick(command + self.lag));
        let (mut from, min_gap) = (*times.start(), *self.gaps.start());
        let mut reader = (self.arrivals).reader(from, *self.gaps_before(command + 1).start());
        let mut steps: Vec<(i64, Outcome)> = Vec::new();
        while from <= *times.end() {
            let until = match by_cells || self.settings.pacing == Pacing::Deadline {
                true => from + self.cell - 1 - (from - command * min_gap).rem_euclid(self.cell),
                false => reader.frame_at(from),
            };
            let (arrival, wait) = reader.best_case(from, until.min(*times.end()), due);
            let outcome = match (arrival <= due, arrival <= deciding_tick) {
                (true, _) => Outcome::OnTime(Micros::new(wait / 1000)),
                (_, true) => Outcome::Late,
                _ => Outcome::Overdue,
            };
            if steps.last().is_none_or(|last| last.1 != outcome) {
                steps.push((from, outcome));
            }
            from = until + 1;
        }
        steps
    }

    /// What `outcome` costs, in microseconds, if it turns a run of `before` starved commands into
    /// one of `after`. It is infinite if it does not.
    fn cost(&self, command: i64, outcome: Outcome, [before, after]: [usize; 2]) -> f64 {
        let [extrapolated, predicted] = self.settings.prices().map(|ms| ms * 1e3);
        let (run, own) = match outcome {
            Outcome::OnTime(wait) => (0, wait.get() as f64),
            _ => ((before + 1).min(self.max_run), extrapolated),
        };
        if run != after {
            return f64::INFINITY;
        }
        let predicts = outcome == Outcome::Overdue && before == self.max_run;
        let weight = |command: i64| f64::from(self.scored.contains(&command));
        let surcharge = (predicted - extrapolated) * f64::from(predicts);
        own * weight(command) + surcharge * weight(command + self.lag)
    }

    /// The outcomes of `command`, given the curves of the one before.
    fn outcomes_after(&self, command: i64, curves: &[Curve]) -> Vec<(i64, Outcome)> {
        let is_crowded = curves.iter().map(Curve::steps).sum::<usize>() > MAX_STEPS;
        let times = &self.times[(command - self.first) as usize];
        self.outcomes(command, times, is_crowded)
    }

    /// `best(command, ·)` for each length of run, from the same for the command before.
    fn advance(&self, command: i64, curves: &[Curve]) -> Vec<Curve> {
        let outcomes = self.outcomes_after(command, curves);
        let end = self.times[(command - self.first) as usize].end() + 1;
        let mut next = vec![Curve::default(); curves.len()];
        for (before, curve) in curves.iter().enumerate() {
            let reached = curve.sliding_min(&self.gaps_before(command));
            let longer = Some((before + 1).min(self.max_run)).filter(|run| *run > 0);
            for after in longer.into_iter().chain([0]) {
                let cost = |&(time, outcome)| (time, self.cost(command, outcome, [before, after]));
                let costs = outcomes.iter().map(cost).chain([(end, f64::INFINITY)]);
                let total = reached.zip(&costs.collect(), |so_far, own| so_far + own);
                next[after] = match next[after].steps() {
                    0 => total,
                    _ => total.zip(&next[after], f64::min),
                };
            }
        }
        next
    }

    /// The time and the outcome of each command, from the first to the last that is scored.
    pub fn path(&self) -> Vec<(i64, Outcome)> {
        let mut curves = vec![Curve::default(); self.max_run + 1];
        curves[0] = Curve::from_iter([(0, 0.0), (1, f64::INFINITY)]);
        // The curves are kept once a block, and those between are worked out again on the way back.
        let commands = Vec::from_iter((self.first..).take(self.times.len()));
        let mut blocks = Vec::new();
        for block in commands.chunks(commands.len().isqrt()) {
            blocks.push((block, curves.clone()));
            curves = block.iter().fold(curves, |all, &it| self.advance(it, &all));
        }

        let last_times = &self.times[self.times.len() - 1];
        let (mut time, mut run) = cheapest(&curves, last_times, *last_times.start(), |_| 0.0);
        let mut path = Vec::with_capacity(commands.len());
        for (block, curves) in blocks.into_iter().rev() {
            let mut before = vec![curves];
            for (at, &command) in block[..block.len() - 1].iter().enumerate() {
                before.push(self.advance(command, &before[at]));
            }
            for (&command, curves) in block.iter().zip(&before).rev() {
                let outcomes = self.outcomes_after(command, curves);
                let (_, outcome) = outcomes[outcomes.partition_point(|it| it.0 <= time) - 1];
                path.push((time, outcome));
                let gaps = self.gaps_before(command);
                let times = time - gaps.end()..=time - gaps.start();
                // Of equally cheap paths, take the one that leaves the offset alone.
                let steady = time - nanos(self.settings.timing.quantum);
                let cost = |before| self.cost(command, outcome, [before, run]);
                (time, run) = cheapest(curves, &times, steady, cost);
            }
        }
        path.reverse();
        path
    }
}

/// The time among `times`, and the curve, with the lowest cost once that curve's `extra` is added.
/// Of several, the one nearest to `wanted`.
fn cheapest(
    curves: &[Curve],
    times: &RangeInclusive<i64>,
    wanted: i64,
    extra: impl Fn(usize) -> f64,
) -> (i64, usize) {
    let mut best = ((f64::INFINITY, i64::MAX), (wanted, 0));
    for (run, curve) in curves.iter().enumerate() {
        for (cost, time) in curve.within(times.clone(), wanted) {
            let rank = (cost + extra(run), (time - wanted).abs());
            if rank < best.0 {
                best = (rank, (time, run));
            }
        }
    }
    best.1
}
