//! The flags for a game's rates, which mean the same live and in a replay.

use slackline_experiments::Config;
use slackline_throttle::{Micros, PredictWhen, Timing};

use crate::{
    exit::bad_input,
    experiments,
    flags::values::{duration, slew},
};

#[derive(clap::Args)]
pub struct TimingArgs {
    /// How much input one command holds [default: 16, or an experiment file's, or a slack log's tick]
    #[arg(long, value_name = "MS", value_parser = duration)]
    pub quantum: Option<Micros>,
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

impl TimingArgs {
    /// The default timing with these flags applied. The caller validates it.
    pub fn timing(&self) -> Timing {
        self.with_rates(self.quantum, self.tick)
    }

    /// As [`timing`](Self::timing), but a rate with no flag is the one that the running experiments
    /// in `config` state. An experiment for other rates would enrol nobody, so it is refused.
    pub fn for_experiments(&self, config: &Config) -> anyhow::Result<Timing> {
        let running = || experiments::running(config);
        let timing = self.with_rates(
            self.quantum.or_else(|| running().find_map(|it| it.quantum)),
            self.tick
                .or_else(|| running().find_map(|it| it.tick_or_quantum())),
        );
        match running().find(|it| !it.runs_at(&timing)) {
            None => Ok(timing),
            Some(other) => Err(bad_input(format!(
                "experiment.{} {}",
                other.name,
                other.rates_mismatch(&timing)
            ))),
        }
    }

    fn with_rates(&self, quantum: Option<Micros>, tick: Option<Micros>) -> Timing {
        let mut timing = Timing::default();
        timing.quantum = quantum.unwrap_or(timing.quantum);
        timing.tick = tick.unwrap_or(timing.quantum);
        timing.slew = self.slew;
        timing.predict_when = self.predict_when;
        // The default has room for the three quanta that a session needs only up to 333 ms.
        timing.max_lead = timing.max_lead.max(timing.quantum * 3);
        timing
    }
}
