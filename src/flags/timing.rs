//! A live server's rates: from its flags, or else from its experiments.

use slackline_analysis::research::flags::TimingFlags;
use slackline_experiments::Config;
use slackline_throttle::Timing;

use crate::{exit::bad_input, experiments};

#[derive(clap::Args)]
pub struct TimingArgs {
    #[command(flatten)]
    flags: TimingFlags,
}

impl TimingArgs {
    /// A rate with no flag is the one that the running experiments in `config` state. An experiment
    /// for other rates would enrol nobody, so it is refused. The caller validates the result.
    pub fn for_experiments(&self, config: &Config) -> anyhow::Result<Timing> {
        let running = || experiments::running(config);
        let timing = self.flags.timing_or(
            running().find_map(|it| it.quantum),
            running().find_map(|it| it.tick_or_quantum()),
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
}
