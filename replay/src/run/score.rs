//! What a run cost.

use slackline_throttle::{Fate, Micros, Offset};

/// Exact counts and sums over the scored commands. Shares and means are 0 while there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    /// Commands that came due.
    pub commands: u64,
    /// Starved commands that were extrapolated.
    pub extrapolated: u64,
    /// Starved commands that were predicted.
    pub predicted: u64,
    /// The sum of every command's buffering.
    pub buffered: Micros,
    /// The sum of the offset's changes, without their signs.
    pub total_slew: Micros,
    /// How often the offset moved against the direction of its last move.
    pub reversals: u64,
    /// The time over which `total_slew` and `reversals` were counted.
    pub elapsed: Micros,
    /// Milliseconds of buffering that a predicted command is worth.
    pub price: f64,
    /// The same, for an extrapolated command.
    pub extrapolation_price: f64,
    last_packet: Option<(Micros, Offset)>,
    /// The sign of the offset's last move; 0 before the first.
    direction: i64,
    input: InputLag,
    frame_input: InputLag,
}

/// The time from a key press at a random moment until the command that holds it is due.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct InputLag {
    last_sample: Micros,
    weighted_ms: f64,
    covered_ms: f64,
}

impl InputLag {
    /// Adds a command that is due at `due`, and holds the presses since the last sample up to
    /// `sample`. On average those happened half way through that span.
    fn add(&mut self, sample: Micros, due: Micros, is_scored: bool) {
        let span_ms = (sample - self.last_sample).ms();
        self.last_sample = sample;
        if is_scored {
            self.weighted_ms += span_ms * ((due - sample).ms() + span_ms / 2.0);
            self.covered_ms += span_ms;
        }
    }
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl Score {
    pub(super) fn new([extrapolation_price, price]: [f64; 2]) -> Self {
        Self {
            price,
            extrapolation_price,
            ..Self::default()
        }
    }

    /// Takes the offset with which a packet left at `now`.
    pub(super) fn count_move(&mut self, now: Micros, offset: Offset, is_scored: bool) {
        let (then, before) = self.last_packet.unwrap_or((now, offset));
        self.last_packet = Some((now, offset));
        let direction = (offset - before).get().signum();
        if is_scored {
            self.total_slew += (offset - before).abs();
            self.reversals += u64::from(direction * self.direction < 0);
            self.elapsed += now - then;
        }
        if direction != 0 {
            self.direction = direction;
        }
    }

    /// Takes the first command of those made at `now`, whose last frame was at `frame`.
    pub(super) fn count_input(&mut self, [now, frame]: [Micros; 2], due: Micros, is_scored: bool) {
        self.input.add(now, due, is_scored);
        self.frame_input.add(frame, due, is_scored);
    }

    pub(crate) fn count(&mut self, fate: Fate) {
        self.commands += 1;
        match fate {
            Fate::OnTime { waited } => self.buffered += waited,
            Fate::Extrapolated => self.extrapolated += 1,
            _ => self.predicted += 1,
        }
    }

    /// The share of commands that were extrapolated or predicted, from 0 to 1.
    pub fn starved_share(&self) -> f64 {
        self.per_command((self.extrapolated + self.predicted) as f64)
    }

    /// The share of commands that were extrapolated.
    pub fn extrapolated_share(&self) -> f64 {
        self.per_command(self.extrapolated as f64)
    }

    /// The share of commands that were predicted.
    pub fn predicted_share(&self) -> f64 {
        self.per_command(self.predicted as f64)
    }

    /// Mean buffering, with starved commands as 0.
    pub fn buffering_ms(&self) -> f64 {
        self.per_command(self.buffered.ms())
    }

    /// Mean buffering, plus the extrapolated and the predicted share, each times its price.
    pub fn cost_ms(&self) -> f64 {
        let extrapolated = self.extrapolation_price * self.extrapolated_share();
        self.buffering_ms() + extrapolated + self.price * self.predicted_share()
    }

    /// The mean absolute change of the offset per unit of time.
    pub fn dilation(&self) -> f64 {
        ratio(self.total_slew.ms(), self.elapsed.ms())
    }

    /// How often a second the offset changes direction.
    pub fn reversals_per_second(&self) -> f64 {
        ratio(self.reversals as f64, self.elapsed.ms() / 1e3)
    }

    /// The mean time from a key press until its command is due, if input is read whenever a
    /// command is made. It includes the link's delay.
    pub fn input_ms(&self) -> f64 {
        ratio(self.input.weighted_ms, self.input.covered_ms)
    }

    /// As [`input_ms`](Self::input_ms), if input is read on frames only. The two differ under
    /// deadline pacing, where a command then holds a sample that has aged.
    pub fn frame_input_ms(&self) -> f64 {
        ratio(self.frame_input.weighted_ms, self.frame_input.covered_ms)
    }

    fn per_command(&self, sum: f64) -> f64 {
        ratio(sum, self.commands as f64)
    }
}
