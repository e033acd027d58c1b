//! One player's inputs as a slack log has them, put in order and counted once each.

/// Two rows for one tick are one input if they say that it ran within this many milliseconds.
/// Further apart, the tick counter has wrapped or started again.
const SAME_TICK_MS: f64 = 1e3;
/// An arrival this far before that of the row above starts a new part of the log.
const LEAP_BACK_MS: f64 = 2e3;
/// With more than one such leap in this many rows, on average, the rows are just in no order.
const MIN_PART_ROWS: usize = 50;

#[derive(Debug, Clone, Copy)]
pub(super) struct Input {
    pub tick: f64,
    /// When the tick ran: the arrival plus the slack.
    pub due_ms: f64,
    pub slack_us: i32,
    /// Counts the leaps back of the arrivals, down the file.
    pub part: u32,
}

impl Input {
    pub fn slack_ms(&self) -> f64 {
        f64::from(self.slack_us) / 1e3
    }

    pub fn arrival_ms(&self) -> f64 {
        self.due_ms - self.slack_ms()
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        self.tick == other.tick && (self.due_ms - other.due_ms).abs() < SAME_TICK_MS
    }
}

/// Takes inputs in the order of their file. Leaves the first arrival of each, in the order in which
/// their ticks ran, and returns how many copies there were.
pub(super) fn put_in_order(inputs: &mut Vec<Input>) -> u64 {
    number_parts(inputs);
    let by_due = |a: &Input, b: &Input| a.due_ms.total_cmp(&b.due_ms);
    inputs.sort_unstable_by(|a, b| a.tick.total_cmp(&b.tick).then(by_due(a, b)));
    let (rows, has_restarted) = (inputs.len(), has_restarted(inputs));
    if has_restarted {
        inputs.sort_by_key(|it| it.part);
    }
    inputs.dedup_by(|copy, kept| {
        let is_copy = copy.is_copy_of(kept) && (copy.part == kept.part || !has_restarted);
        if is_copy && copy.arrival_ms() < kept.arrival_ms() {
            *kept = *copy;
        }
        is_copy
    });
    // Parts may be on different clocks, so they stay apart.
    inputs.sort_unstable_by(|a, b| a.part.cmp(&b.part).then(by_due(a, b)));
    (rows - inputs.len()) as u64
}

fn number_parts(inputs: &mut [Input]) {
    let (mut leaps, mut previous) = (0, f64::MIN);
    for input in inputs.iter_mut() {
        leaps += u32::from(input.arrival_ms() < previous - LEAP_BACK_MS);
        (input.part, previous) = (leaps, input.arrival_ms());
    }
    if leaps as usize > inputs.len() / MIN_PART_ROWS {
        inputs.iter_mut().for_each(|it| it.part = 0);
    }
}

/// Whether the clock and the ticks both start again, as where the logs of two matches are joined.
/// Where two parts have the same tick, real copies come later in the same part nearly every time.
/// Between two matches, either part comes first about as often.
/// `inputs` are in order of tick.
fn has_restarted(inputs: &[Input]) -> bool {
    let (mut earlier, mut later) = (0_usize, 0_usize);
    for (a, b) in inputs.iter().zip(inputs.iter().skip(1)) {
        if a.part != b.part && a.is_copy_of(b) {
            let (first, second) = if a.part < b.part { (a, b) } else { (b, a) };
            earlier += usize::from(second.arrival_ms() < first.arrival_ms());
            later += usize::from(second.arrival_ms() > first.arrival_ms());
        }
    }
    earlier.min(later) > (earlier + later) / 10 + 2
}
