//! The flags for a game's rates, which mean the same live and in a replay.

use slackline_throttle::{Micros, PredictWhen, Timing};

use crate::flags::values::{duration, share};

#[derive(clap::Args)]
pub struct TimingArgs {
    /// How much input one command holds [default: 16]
    #[arg(long, value_name = "MS", value_parser = duration)]
    pub quantum: Option<Micros>,
    /// The time between the server's ticks [default: the quantum]
    #[arg(long, value_name = "MS", value_parser = duration)]
    pub tick: Option<Micros>,
    /// The share by which a client's clock may run fast or slow
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "0.1")]
    slew: f64,
    /// When a missing command is predicted. run: after 3 starved commands in a row. late: when
    /// over 3 are missing at once. auto: late for the goals no-surplus and no-prediction, else run
    #[arg(long, value_name = "RULE", default_value_t)]
    predict_when: PredictWhen,
}

impl TimingArgs {
    /// The default timing with these flags applied. The caller validates it.
    pub fn timing(&self) -> Timing {
        let mut timing = Timing::default();
        timing.quantum = self.quantum.unwrap_or(timing.quantum);
        timing.tick = self.tick.unwrap_or(timing.quantum);
        timing.slew = self.slew;
        timing.predict_when = self.predict_when;
        timing
    }
}
