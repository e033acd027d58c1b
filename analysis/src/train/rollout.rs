//! Plays an episode under the network's targets, and finds how each target changed the cost.
//!
//! The cost is the replay model's, averaged over where the quantum falls between frames. The
//! client's clock slews as it really does; only the derivative is smoothed, so that a target out
//! of the clock's reach still learns which way to go.

use std::collections::VecDeque;

use slackline_throttle::forecast::training::{DEFAULT_PRICE, Features, STEP, View};
use slackline_throttle::{MinDelay, Timing};

use super::episode::Episode;

/// The width, in milliseconds, of the edge between on time and starved.
const EDGE: f64 = 0.6;
/// The width, in slew steps, of the smoothed derivative of the clock's movement.
const SMOOTHING: f64 = 2.0;
/// The cost of a dilation of 1: slewing the clock by 1% is as bad as 0.2 ms of buffering.
const DILATION_COST: f64 = 20.0;
/// The most that one target's gradient counts.
const CLIP: f64 = 60.0;
/// The server's min delay is that of the last one to two spans of this many steps.
const MIN_DELAY_SPAN: u32 = (MinDelay::SPAN.get() / STEP.get()) as u32;

/// An episode in progress.
pub(super) struct Rollout {
    episode: Episode,
    features: Features,
    /// Each packet's arrival and delay, the next to arrive last.
    arrivals: Vec<(f64, f64)>,
    /// The min delay in the current span and in the one before.
    min: [f64; 2],
    /// The time of the first tick, and the number of ticks taken.
    start: f64,
    ticks: u32,
    next_frame: usize,
    offset: f64,
    max_offset: f64,
    target: f64,
    /// Targets on their way: arrival, value, and place among those being evaluated.
    downlink: VecDeque<(f64, f64, Option<usize>)>,
}

/// What came of one target.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect {
    /// The derivative of the cost by the target.
    pub gradient: f32,
    /// The need when it reached the client, less the target; `None` if it never did.
    pub shortfall: Option<f32>,
    /// The share of commands that would have starved had the clock been at the target.
    pub starved: f32,
}

/// One frame's movement of the clock.
struct Move {
    target: Option<usize>,
    /// How much of a change in the target it would have followed.
    gain: f64,
    /// The derivative of its own size by its end.
    direction: f64,
    /// The derivative of the commands' cost by its end.
    gradient: f64,
}

impl Rollout {
    pub fn new(episode: Episode) -> Self {
        let frames = episode.frames.iter();
        let arrived = frames.filter_map(|frame| Some((frame.sent + frame.delay?, frame.delay?)));
        let mut arrivals: Vec<_> = arrived.collect();
        arrivals.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (start, delay) = arrivals[arrivals.len() - 1];
        let max_offset = episode.floor + Timing::default().headroom.ms();
        let offset = (delay + episode.conditions.frame_wait() + 8.0).min(max_offset);
        Self {
            features: Features::new(&episode.conditions.cost_model),
            next_frame: (start / episode.conditions.gap) as usize,
            episode,
            arrivals,
            min: [delay; 2],
            start,
            ticks: 0,
            offset,
            max_offset,
            target: offset,
            downlink: VecDeque::new(),
        }
    }

    fn time(&self, step: u32) -> f64 {
        self.start + f64::from(step * self.episode.conditions.steps_per_tick()) * STEP.ms()
    }

    /// Whether the episode lasts for `count` more ticks.
    pub fn has(&self, count: usize) -> bool {
        let end = self.episode.frames.len() as f64 * self.episode.conditions.gap;
        self.time(self.ticks + count as u32) + 1000.0 < end
    }

    /// What the server sees at its next tick. No target changes that, as it sees only delays.
    pub fn observe(&mut self) -> View {
        let now = self.time(self.ticks);
        let count = self.episode.conditions.steps_per_tick();
        self.ticks += 1;
        if self.ticks.is_multiple_of(MIN_DELAY_SPAN / count) && self.min[0] < f64::MAX {
            self.min = [f64::MAX, self.min[0]];
        }
        while let Some((at, delay)) = self.arrivals.pop_if(|next| next.0 <= now) {
            self.features.packet(at, delay);
            self.min[0] = self.min[0].min(delay);
        }
        self.features.step(now, self.min[0].min(self.min[1]), count);
        self.features.view(self.episode.conditions.frame_wait())
    }

    /// Plays the `targets` that answer the last views, one each.
    pub fn evaluate(&mut self, targets: &[f64]) -> Vec<Effect> {
        self.downlink.iter_mut().for_each(|sent| sent.2 = None);
        let first = self.ticks - targets.len() as u32;
        for (index, &target) in targets.iter().enumerate() {
            let arrival = self.time(first + index as u32) + self.episode.floor;
            self.downlink.push_back((arrival, target, Some(index)));
        }
        let mut effects = vec![Effect::default(); targets.len()];
        let moves = self.play(&mut effects);

        // High prices would otherwise drown out low ones, and slow ticks fast ones.
        let weight = (DEFAULT_PRICE / self.episode.conditions.cost_model.price)
            .sqrt()
            .min(3.0)
            / (self.time(1) - self.time(0));
        let mut gradients = vec![0.0; targets.len()];
        // The chain rule, backwards through the frames. A move gives the new offset the share
        // `gain` of a change in its target, and the rest of a change in the offset before it.
        let mut by_offset = 0.0;
        for step in moves.iter().rev() {
            by_offset += step.gradient;
            let by_target = step.gain * (by_offset + DILATION_COST * step.direction);
            by_offset -= by_target;
            if let Some(target) = step.target {
                gradients[target] += by_target;
            }
        }
        for (effect, gradient) in effects.iter_mut().zip(gradients) {
            effect.gradient = (weight * gradient).clamp(-CLIP, CLIP) as f32;
        }
        effects
    }

    fn play(&mut self, effects: &mut [Effect]) -> Vec<Move> {
        let (episode, end) = (&self.episode, self.time(self.ticks));
        let cost_model = episode.conditions.cost_model;
        let (frame_wait, max_step) = (
            episode.conditions.frame_wait(),
            cost_model.slew * episode.conditions.gap,
        );
        let is_late = |slack: f64| match slack / EDGE {
            12.0.. => 0.0,
            edges => 1.0 / (1.0 + edges.exp()),
        };
        let cost = |slack: f64| {
            let (starved, predicted) = (is_late(slack), is_late(slack + cost_model.allowance));
            slack.max(0.0)
                + cost_model.extrapolation * (starved - predicted)
                + cost_model.price * predicted
        };
        let (mut moves, mut current) = (Vec::new(), None);
        while episode.frames[self.next_frame].sent < end {
            let [frame, next] = [0, 1].map(|ahead| episode.frames[self.next_frame + ahead]);
            self.next_frame += 1;
            while let Some((_, target, index)) =
                self.downlink.pop_front_if(|first| first.0 <= frame.sent)
            {
                (self.target, current) = (target.min(self.max_offset), index);
                if let Some(index) = index {
                    let shortfall = frame.effective + frame_wait - target;
                    effects[index].shortfall = Some(shortfall as f32);
                    effects[index].starved =
                        (shortfall / frame_wait.max(0.01)).clamp(0.0, 1.0) as f32;
                }
            }
            let distance = self.target - self.offset;
            let change = distance.clamp(-max_step, max_step);
            self.offset += change;
            let slack = self.offset - frame.effective;
            let gradient = if episode.conditions.on_deadlines {
                (cost(slack + 1.0) - cost(slack - 1.0)) / 2.0 * episode.conditions.gap
            } else {
                // A higher offset moves one command from the start of the next frame's batch to
                // the end of this one's.
                cost(slack) - cost(self.offset - frame_wait - next.effective)
            };
            let spread = 1.0 + (distance / (SMOOTHING * max_step)).powi(2);
            moves.push(Move {
                target: current,
                gain: 1.0 / (SMOOTHING * spread * spread.sqrt()),
                direction: change / (change.abs() + 0.1 * max_step),
                gradient,
            });
        }
        moves
    }
}
