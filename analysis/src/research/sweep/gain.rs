//! The winner of a sweep over slack logs, against what the game's own controller was measured at.

use serde::Serialize;

use super::{plan::Plan, resample};
use crate::research::{
    compare::{Figures, RunResult},
    named::{Logged, slack_log_assumptions},
};

/// What slack logs measured, and what the winner would gain on that.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Gain {
    /// The mean buffering of all the inputs of the swept players.
    pub measured_buffering_ms: f64,
    /// The share of them that were late.
    pub measured_starved_share: f64,
    /// What the inputs cost on the held-out traces, over the time that the winner was scored on.
    pub measured_cost_ms: f64,
    /// That, less the winner's cost. Below 0, the game's own controller did better.
    pub gain_ms: f64,
    /// The 95% interval of the gain, given at least five held-out traces.
    pub gain_interval_ms: Option<[f64; 2]>,
    /// What the replay had to assume.
    pub assumed: &'static str,
}

impl Gain {
    /// From the winner's `runs` on the held-out traces. `None` unless all traces are slack logs.
    pub(super) fn of(runs: &[&RunResult], plan: &Plan) -> Option<Self> {
        let logs = plan.logs.as_ref()?;
        let inputs: usize = logs.iter().map(|it| it.inputs).sum();
        let mean = |of: fn(&Logged) -> f64| {
            logs.iter().map(|it| of(it) * it.inputs as f64).sum::<f64>() / inputs as f64
        };
        // A player who sent nothing in the time that is scored has no measured cost.
        let runs = Vec::from_iter(
            runs.iter()
                .copied()
                .filter(|it| it.figures.measured_cost_ms.is_some()),
        );
        let gain = |it: Figures| it.measured_cost_ms.map(|measured| measured - it.cost_ms);
        let gains = Vec::from_iter(runs.iter().filter_map(|run| gain(run.figures)));
        let kinds = Vec::from_iter(runs.iter().map(|run| run.kind.as_str()));
        let figures = (!runs.is_empty()).then(|| Figures::mean(&runs))?;
        Some(Self {
            measured_buffering_ms: mean(|it| it.buffering_ms),
            measured_starved_share: mean(|it| it.starved_share),
            measured_cost_ms: figures.measured_cost_ms?,
            gain_ms: gain(figures)?,
            gain_interval_ms: resample::interval(&kinds, &gains, plan.seed),
            assumed: slack_log_assumptions(&plan.settings),
        })
    }

    /// The gain of the winner `policy`, how sure it is, and what it rests on.
    pub(super) fn in_words(&self, policy: &str) -> String {
        let (measured, gain) = (self.measured_cost_ms, self.gain_ms);
        let result = match gain > 0.0 {
            true => format!("a gain of {gain:.1} ms ({:.0}%)", 100.0 * gain / measured),
            false => format!("no gain, but a loss of {:.1} ms", -gain),
        };
        let sureness = match self.gain_interval_ms {
            Some([low, high]) => format!("The gain's 95% interval is {low:+.1} to {high:+.1} ms."),
            None => format!(
                "An interval needs {} held-out players.",
                resample::MIN_TRACES
            ),
        };
        format!(
            "Over all inputs, the game's own controller was measured at {:.1} ms of buffering and \
             {:.1}% starved. On the part that is reported on it cost {measured:.1} ms, and \
             {policy} costs {:.1} ms in replay: {result}. {sureness} That is an estimate, since {}.",
            self.measured_buffering_ms,
            100.0 * self.measured_starved_share,
            measured - gain,
            self.assumed,
        )
    }
}
