//! The cheapest path of offsets, by dynamic programming over a grid.
//!
//! A command's arrival depends only on the frame that makes it, and which commands a frame makes
//! depends only on its offset and the one before. So the offset is all the state there is.
//!
//! Let C(f, o) be what every command made up to frame f at offset o would cost if it arrived with
//! the packet of the frame being planned. Moving from offset p to o then costs C(f, o) − C(f−1, p),
//! and the lowest total is
//!
//! ```text
//! best(f, o) = C(f, o) + min over p within one frame's slew of o of (best(f−1, p) − C(f−1, p))
//! ```
//!
//! That minimum is over a sliding window, so a frame takes time linear in the number of offsets.
//! The result is exact among paths on the grid. A path between its lines can save about one grid
//! step of buffering: 1.67 ms at 60 frames a second and the default slew.

use std::{collections::VecDeque, ops::RangeInclusive};

use slackline_throttle::{CommandNumber, Micros, Offset};

use super::{RunError, Settings};
use crate::Trace;

/// The longest trace that hindsight plans.
pub const HINDSIGHT_LIMIT: Micros = Micros::millis(2 * 3_600_000);
const MAX_FRAMES: usize = 2_000_000;
/// The grid is coarsened to stay within this many offsets.
const MAX_LEVELS: i64 = 2048;
/// Costs are kept once in so many frames, and the frames between are worked out again on the way
/// back. That takes twice the time and a thousandth of the memory.
const BLOCK: usize = 1024;

/// In microseconds, as is everything here.
struct Frame {
    time: i64,
    /// Of the commands that this frame makes.
    arrival: i64,
}

struct Planner<'a> {
    frames: Vec<Frame>,
    settings: &'a Settings,
    scored: RangeInclusive<i64>,
    lowest: i64,
    step: i64,
    levels: usize,
}

/// The offset for each frame.
pub(super) fn plan(
    trace: &Trace,
    settings: &Settings,
    floor: Micros,
    scored: &RangeInclusive<CommandNumber>,
) -> Result<Vec<Offset>, RunError> {
    let frames = frames(trace, settings)?;
    let (first, ceiling) = (settings.first_offset(floor), settings.ceiling(floor));
    let step = grid_step(&frames, settings.timing.slew).max(ceiling.get() / MAX_LEVELS + 1);
    let lowest = first.get() % step;
    let planner = Planner {
        frames,
        settings,
        scored: scored.start().get()..=scored.end().get(),
        lowest,
        step,
        levels: ((ceiling.get() - lowest) / step + 1) as usize,
    };
    Ok(planner.path((first.get() / step) as usize))
}

fn frames(trace: &Trace, settings: &Settings) -> Result<Vec<Frame>, RunError> {
    let frame = |time: Micros| Frame {
        time: time.get(),
        arrival: trace.fate_at(time).map_or(i64::MAX, |it| (time + it).get()),
    };
    let times = settings.frames.times(trace).take(MAX_FRAMES + 1);
    let mut frames: Vec<_> = times.map(frame).collect();
    if trace.end() > HINDSIGHT_LIMIT || frames.len() > MAX_FRAMES {
        return Err(RunError::TooLongForHindsight);
    }
    let mut earliest = i64::MAX;
    for frame in frames.iter_mut().rev() {
        earliest = earliest.min(frame.arrival);
        frame.arrival = earliest;
    }
    Ok(frames)
}

/// One frame's slew when frames are even. Uneven ones need a finer grid, since a frame can move
/// only by whole steps.
fn grid_step(frames: &[Frame], slew: f64) -> i64 {
    let lengths = || frames.windows(2).map(|pair| pair[1].time - pair[0].time);
    let shortest = lengths().min().unwrap_or(0) as f64;
    let mean = lengths().sum::<i64>() as f64 / lengths().len().max(1) as f64;
    let length = if shortest > 0.98 * mean {
        shortest
    } else {
        mean / 6.5
    };
    (length * slew) as i64
}

impl Planner<'_> {
    fn path(&self, first_level: usize) -> Vec<Offset> {
        let mut costs = vec![f64::INFINITY; self.levels];
        costs[first_level] = 0.0;
        let blocks: Vec<_> = (1..self.frames.len()).step_by(BLOCK).collect();
        let mut came_from = vec![0; BLOCK * self.levels];
        let mut kept = Vec::new();
        for &start in &blocks {
            kept.push(costs.clone());
            self.advance(start, &mut costs, &mut came_from);
        }

        // The commands that the last frame leaves unmade are starved.
        let last_time = self.frames.last().map_or(0, |frame| frame.time);
        let total = |level: &usize| costs[*level] - self.cost_through(last_time, *level, i64::MAX);
        let cheapest = (0..self.levels).min_by(|a, b| total(a).total_cmp(&total(b)));
        let mut level = cheapest.unwrap_or(first_level);
        let mut path = vec![Offset::new(self.offset(first_level)); self.frames.len()];
        for (&start, mut costs) in blocks.iter().zip(kept).rev() {
            let end = self.advance(start, &mut costs, &mut came_from);
            for index in (start..end).rev() {
                path[index] = Offset::new(self.offset(level));
                level = came_from[(index - start) * self.levels + level].into();
            }
        }
        path
    }

    /// Carries the least cost of reaching each level through one block, and returns its end.
    fn advance(&self, start: usize, costs: &mut [f64], came_from: &mut [u16]) -> usize {
        let end = (start + BLOCK).min(self.frames.len());
        let mut before = vec![0.0; self.levels];
        let mut window: VecDeque<usize> = VecDeque::new();
        for (index, came_from) in (start..end).zip(came_from.chunks_mut(self.levels)) {
            let (last, frame) = (&self.frames[index - 1], &self.frames[index]);
            let slewed = Micros::new(frame.time - last.time).scaled(self.settings.timing.slew);
            let reach = (slewed.get() / self.step) as usize;
            for (level, before) in before.iter_mut().enumerate() {
                *before = costs[level] - self.cost_through(last.time, level, frame.arrival);
            }
            // The levels within reach, cheapest first.
            window.clear();
            let mut next = 0;
            for level in 0..self.levels {
                while next < self.levels && next <= level + reach {
                    let is_dearer = |old: &mut usize| before[*old] > before[next];
                    while window.pop_back_if(is_dearer).is_some() {}
                    window.push_back(next);
                    next += 1;
                }
                window.pop_front_if(|old| *old + reach < level);
                // Of equally cheap paths, take the one that leaves the clock alone.
                let stays = before[level] <= before[window[0]];
                let best = if stays { level } else { window[0] };
                costs[level] = before[best] + self.cost_through(frame.time, level, frame.arrival);
                came_from[level] = best as u16;
            }
        }
        end
    }

    /// What all the scored commands made by `time` would cost if they arrived at `arrival`. A
    /// frame's own cost is the difference between two of these.
    fn cost_through(&self, time: i64, level: usize, arrival: i64) -> f64 {
        let quantum = self.settings.timing.quantum.get();
        let first = *self.scored.start();
        let end = ((time + self.offset(level)) / quantum).min(*self.scored.end()) + 1;
        let end = end.max(first);
        let first_on_time = ((arrival - 1).div_euclid(quantum) + 1).clamp(first, end);
        let on_time = end - first_on_time;
        let starved = (first_on_time - first) as f64 * self.settings.price * 1e3;
        if on_time == 0 {
            return starved;
        }
        let waited = on_time * (first_on_time * quantum - arrival);
        starved + (waited + quantum * on_time * (on_time - 1) / 2) as f64
    }

    fn offset(&self, level: usize) -> i64 {
        self.lowest + level as i64 * self.step
    }
}
