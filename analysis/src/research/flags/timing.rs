//! The flags for a game's rates, which mean the same live and in a replay.

use slackline_throttle::{Micros, PredictWhen, Timing};

use super::values::{duration, slew};

/// A game's rates.
#[derive(clap::Args)]
pub struct TimingFlags {
    /// How much input one command holds [default: 16, or an experiment file's, or a slack log's tick]
    #[arg(long, value_name = "MS", value_parser = duration)]
    pub(super) quantum: Option<Micros>,
    /// The time between the server's ticks [default: the quantum, or an experiment file's]
    #[arg(long, value_name = "MS", value_parser = duration)]
    tick: Option<Micros>,
    /// The share by which a client's clock may run fast or slow
    #[arg(long, value_name = "SHARE", value_parser = slew, default_value = "0.1")]
    slew: f64,
    /// When a missing command is predicted. run: after 3 starved commands in a row. late: when
    /// over 3 are missing at once. auto: late for the goals no-surplus and no-prediction, else run
    #[arg(long, value_name = "RULE", default_value_t)]
    predict_when: PredictWhen,
}

impl TimingFlags {
    /// The default timing with these flags applied. `quantum` and `tick` stand in for a rate that
    /// has no flag. The caller validates the result.
    pub fn timing_or(&self, quantum: Option<Micros>, tick: Option<Micros>) -> Timing {
        let mut timing = Timing::default();
        timing.quantum = self.quantum.or(quantum).unwrap_or(timing.quantum);
        timing.tick = self.tick.or(tick).unwrap_or(timing.quantum);
        timing.slew = self.slew;
        timing.predict_when = self.predict_when;
        // The default has room for the three quanta that a session needs only up to 333 ms.
        timing.max_lead = timing.max_lead.max(timing.quantum * 3);
        timing
    }
}
