//! Notices a client that does not respond to hints as its model says.
//!
//! Whenever the model has moved the offset by a few milliseconds, the slack should have moved by
//! as much. The ratio of the two is the client's *gain*: 1 for a true model, 0 for a client that
//! ignores hints, and below 0 for one that reads them the other way round. The link moves the slack
//! too, so single gains are wild. Only a long run of gains that are wrong in the same way counts.

use crate::{Micros, Offset};

/// The gain is measured each time that the model has moved this far.
const TRAVEL: Micros = Micros::millis(5);
/// A slower move is not measured, since a link drifts as much.
const MAX_TIME: Micros = Micros::millis(2000);
/// The need is taken as the min over this many inputs, which leaves out a link's lone spikes.
const INPUTS: usize = 2;
/// Gains in this range are as expected.
const EXPECTED: std::ops::RangeInclusive<f64> = 0.3..=2.5;
/// A wrong gain adds 1 to the score of its side, and any other takes this away.
const CREDIT: u32 = 3;
/// The score at which the model is given up.
const LIMIT: u32 = 12;

#[derive(Default)]
pub(super) struct Doubt {
    /// The newest needs, in no order.
    needs: [Offset; INPUTS],
    inputs: usize,
    /// Where the move that is being measured began.
    start: Option<Start>,
    /// The scores of too low a gain, and of too high a one.
    scores: [u32; 2],
}

#[derive(Clone, Copy)]
struct Start {
    time: Micros,
    inputs: usize,
    offset: Offset,
    need: Offset,
}

impl Doubt {
    /// Takes an input's estimated offset and need. Returns true once the model is shown to be wrong.
    pub fn update(&mut self, time: Micros, offset: Offset, need: Offset) -> bool {
        self.needs[self.inputs % INPUTS] = need;
        self.inputs += 1;
        let here = Start {
            time,
            inputs: self.inputs,
            offset,
            need: self.needs.into_iter().fold(need, Offset::min),
        };
        let is_recent = |start: &Start| start.inputs >= INPUTS && time - start.time <= MAX_TIME;
        let start = *self
            .start
            .insert(self.start.filter(is_recent).unwrap_or(here));
        let travel = offset - start.offset;
        if travel.abs() >= TRAVEL && here.inputs - start.inputs >= INPUTS {
            let gain = 1.0 - (here.need - start.need).ms() / travel.ms();
            let sides = [gain < *EXPECTED.start(), gain > *EXPECTED.end()];
            for (score, is_wrong) in self.scores.iter_mut().zip(sides) {
                *score = match is_wrong {
                    true => *score + 1,
                    false => score.saturating_sub(CREDIT),
                };
            }
            self.start = Some(here);
        }
        self.scores.iter().any(|&score| score >= LIMIT)
    }
}
