//! Plays a lesson under the network's targets, and finds how each target changed the cost.
//!
//! The cost is the replay model's, averaged over where the quantum falls between frames. The
//! client's clock slews as it really does; only the derivative is smoothed, so that a target out
//! of the clock's reach still learns which way to go.

use std::collections::VecDeque;

use slackline_throttle::forecast::training::{STEP, Senses, View};

use super::lesson::Lesson;

const SLEW: f64 = 0.1;
const HEADROOM: f64 = 500.0;
/// The width, in milliseconds, of the edge between on time and starved.
const EDGE: f64 = 0.6;
/// The width, in slew steps, of the smoothed derivative of the clock's movement.
const GIVE: f64 = 2.0;
/// The cost of a dilation of 1: bending the clock by 1% is as bad as 0.2 ms of buffering.
const BENDING: f64 = 20.0;
/// The most that one target's gradient counts.
const CLIP: f64 = 60.0;
/// The base is the least delay of one to two spans of this many steps, as on the server.
const BASE_SPAN: u32 = 312;

/// A lesson in progress.
pub(super) struct Rollout {
    lesson: Lesson,
    senses: Senses,
    /// Each packet's arrival and delay, the next to arrive last.
    arrivals: Vec<(f64, f64)>,
    least: [f64; 2],
    /// The time of the first step, and the number of steps taken.
    start: f64,
    steps: u32,
    next_frame: usize,
    offset: f64,
    target: f64,
    /// Targets on their way: arrival, value, and place among those being judged.
    downlink: VecDeque<(f64, f64, Option<usize>)>,
}

/// What came of one target.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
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
    give: f64,
    /// The derivative of its own size by its end.
    direction: f64,
    /// The derivative of the commands' cost by its end.
    gradient: f64,
}

impl Rollout {
    pub fn new(lesson: Lesson) -> Self {
        let frames = lesson.frames.iter();
        let arrived = frames.filter_map(|frame| Some((frame.sent + frame.delay?, frame.delay?)));
        let mut arrivals: Vec<_> = arrived.collect();
        arrivals.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (start, delay) = arrivals[arrivals.len() - 1];
        let offset = (delay + lesson.ramp() + 8.0).min(lesson.floor + HEADROOM);
        Self {
            senses: Senses::new(lesson.price),
            next_frame: (start / lesson.gap) as usize,
            lesson,
            arrivals,
            least: [delay; 2],
            start,
            steps: 0,
            offset,
            target: offset,
            downlink: VecDeque::new(),
        }
    }

    fn time(&self, step: u32) -> f64 {
        self.start + f64::from(step) * STEP.ms()
    }

    /// Whether the lesson lasts for `count` more steps.
    pub fn has(&self, count: usize) -> bool {
        let end = self.lesson.frames.len() as f64 * self.lesson.gap;
        self.time(self.steps + count as u32) + 1000.0 < end
    }

    /// What the server sees at its next step. No target changes that, as it sees only delays.
    pub fn look(&mut self) -> View {
        let now = self.time(self.steps);
        self.steps += 1;
        if self.steps.is_multiple_of(BASE_SPAN) && self.least[0] < f64::MAX {
            self.least = [f64::MAX, self.least[0]];
        }
        while let Some((at, delay)) = self.arrivals.pop_if(|next| next.0 <= now) {
            self.senses.packet(at, delay);
            self.least[0] = self.least[0].min(delay);
        }
        self.senses.step(now, self.least[0].min(self.least[1]), 1);
        self.senses.view(self.lesson.ramp())
    }

    /// Plays the `targets` that answer the last looks, one each.
    pub fn judge(&mut self, targets: &[f64]) -> Vec<Outcome> {
        self.downlink.iter_mut().for_each(|sent| sent.2 = None);
        let first = self.steps - targets.len() as u32;
        for (index, &target) in targets.iter().enumerate() {
            let arrival = self.time(first + index as u32) + self.lesson.floor;
            self.downlink.push_back((arrival, target, Some(index)));
        }
        let mut outcomes = vec![Outcome::default(); targets.len()];
        let moves = self.play(&mut outcomes);

        // High prices would otherwise drown out low ones.
        let weight = (500.0 / self.lesson.price).sqrt() / STEP.ms();
        let mut gradients = vec![0.0; targets.len()];
        let mut by_offset = 0.0;
        for step in moves.iter().rev() {
            by_offset += step.gradient;
            let by_target = step.give * (by_offset + BENDING * step.direction);
            by_offset -= by_target;
            if let Some(target) = step.target {
                gradients[target] += by_target;
            }
        }
        for (outcome, gradient) in outcomes.iter_mut().zip(gradients) {
            outcome.gradient = (weight * gradient).clamp(-CLIP, CLIP) as f32;
        }
        outcomes
    }

    fn play(&mut self, outcomes: &mut [Outcome]) -> Vec<Move> {
        let (lesson, end) = (&self.lesson, self.time(self.steps));
        let (ramp, most) = (lesson.ramp(), SLEW * lesson.gap);
        let cost = |slack: f64| {
            let late = match slack / EDGE {
                12.0.. => 0.0,
                edges => 1.0 / (1.0 + edges.exp()),
            };
            slack.max(0.0) + lesson.price * late
        };
        let (mut moves, mut current) = (Vec::new(), None);
        while lesson.frames[self.next_frame].sent < end {
            let [frame, next] = [0, 1].map(|ahead| lesson.frames[self.next_frame + ahead]);
            self.next_frame += 1;
            while let Some((_, target, index)) =
                self.downlink.pop_front_if(|first| first.0 <= frame.sent)
            {
                (self.target, current) = (target.min(lesson.floor + HEADROOM), index);
                if let Some(index) = index {
                    let shortfall = frame.effective + ramp - target;
                    outcomes[index].shortfall = Some(shortfall as f32);
                    outcomes[index].starved = (shortfall / ramp.max(0.01)).clamp(0.0, 1.0) as f32;
                }
            }
            let distance = self.target - self.offset;
            let change = distance.clamp(-most, most);
            self.offset += change;
            let slack = self.offset - frame.effective;
            let gradient = if lesson.on_deadlines {
                (cost(slack + 1.0) - cost(slack - 1.0)) / 2.0 * lesson.gap
            } else {
                // A higher offset moves one command from the start of the next frame's batch to
                // the end of this one's.
                cost(slack) - cost(self.offset - ramp - next.effective)
            };
            let spread = 1.0 + (distance / (GIVE * most)).powi(2);
            moves.push(Move {
                target: current,
                give: 1.0 / (GIVE * spread * spread.sqrt()),
                direction: change / (change.abs() + 0.1 * most),
                gradient,
            });
        }
        moves
    }
}
