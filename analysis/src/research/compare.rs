//! Policies side by side on the same traces.

use std::{collections::BTreeMap, ops::ControlFlow};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use slackline_replay::run::{Observer, Score, Settings, Strategy, run};

use super::load::{LoadError, NamedTrace, recorded_strategy};

/// Called after each run with the number of all runs. Once it breaks, no further run starts.
pub type Progress<'a> = &'a (dyn Fn(u64) -> ControlFlow<()> + Sync);

/// What a run cost, or the mean of several runs. Shares are from 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// Commands that had not arrived when they were due.
    pub starved_share: f64,
    /// Starved commands that were extrapolated.
    pub extrapolated_share: f64,
    /// Starved commands that were predicted.
    pub predicted_share: f64,
    /// The mean wait on the server.
    pub buffering_ms: f64,
    /// Buffering, plus the extrapolated and the predicted share, each times its price.
    pub cost_ms: f64,
    /// The mean absolute change of the offset per unit of time.
    pub dilation: f64,
    /// How often the offset changes direction.
    pub reversals_per_second: f64,
    /// From a key press until its command is due; see [`Score::input_ms`].
    pub input_ms: f64,
    /// The same, if input is read on frames only; see [`Score::frame_input_ms`].
    pub frame_input_ms: f64,
    /// How much more this cost than hindsight, if hindsight was run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above_hindsight_ms: Option<f64>,
    /// Of a slack log: what the game's own inputs cost, over the time that was scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_cost_ms: Option<f64>,
}

impl From<Score> for Figures {
    fn from(score: Score) -> Self {
        Self {
            starved_share: score.starved_share(),
            extrapolated_share: score.extrapolated_share(),
            predicted_share: score.predicted_share(),
            buffering_ms: score.buffering_ms(),
            cost_ms: score.cost_ms(),
            dilation: score.dilation(),
            reversals_per_second: score.reversals_per_second(),
            input_ms: score.input_ms(),
            frame_input_ms: score.frame_input_ms(),
            above_hindsight_ms: None,
            measured_cost_ms: None,
        }
    }
}

impl Figures {
    /// The mean within each kind of link and then across kinds, so that no one kind decides it.
    pub(super) fn mean(results: &[&RunResult]) -> Self {
        let weights = weights(&Vec::from_iter(results.iter().map(|run| &*run.kind)));
        let figures = || results.iter().map(|run| &run.figures);
        let weighted = || figures().zip(&weights);
        let mean = |of: fn(&Self) -> f64| weighted().map(|(it, weight)| weight * of(it)).sum();
        let mean_of_all = |of: fn(&Self) -> Option<f64>| {
            weighted().map(|(it, weight)| Some(weight * of(it)?)).sum()
        };
        Self {
            starved_share: mean(|one| one.starved_share),
            extrapolated_share: mean(|one| one.extrapolated_share),
            predicted_share: mean(|one| one.predicted_share),
            buffering_ms: mean(|one| one.buffering_ms),
            cost_ms: mean(|one| one.cost_ms),
            dilation: mean(|one| one.dilation),
            reversals_per_second: mean(|one| one.reversals_per_second),
            input_ms: mean(|one| one.input_ms),
            frame_input_ms: mean(|one| one.frame_input_ms),
            above_hindsight_ms: mean_of_all(|one| one.above_hindsight_ms),
            measured_cost_ms: mean_of_all(|one| one.measured_cost_ms),
        }
    }
}

/// The items under their keys, each group in the order given.
pub(crate) fn grouped<K: Ord, T>(pairs: impl Iterator<Item = (K, T)>) -> BTreeMap<K, Vec<T>> {
    let mut groups: BTreeMap<K, Vec<T>> = BTreeMap::new();
    pairs.for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups
}

/// Each trace's weight, given its kind. They add up to 1, and every kind weighs the same.
pub(super) fn weights(kinds: &[&str]) -> Vec<f64> {
    let groups = grouped(kinds.iter().zip(0..));
    let weight = |kind| 1.0 / (groups[kind].len() * groups.len()) as f64;
    kinds.iter().map(weight).collect()
}

/// The items that no other beats on both buffering and starvation, in order of buffering.
pub fn frontier<T>(mut items: Vec<T>, figures: impl Fn(&T) -> Figures) -> Vec<T> {
    // The second sort is stable, so starvation breaks its ties.
    items.sort_by(|a, b| f64::total_cmp(&figures(a).starved_share, &figures(b).starved_share));
    items.sort_by(|a, b| f64::total_cmp(&figures(a).buffering_ms, &figures(b).buffering_ms));
    items.dedup_by(|next, kept| figures(next).starved_share >= figures(kept).starved_share);
    items
}

/// One policy on one trace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunResult {
    /// The trace's name.
    pub trace: String,
    /// Its kind of link.
    pub kind: String,
    /// The policy, as it was written.
    pub policy: String,
    /// How many commands were scored.
    pub commands: u64,
    /// What they cost.
    #[serde(flatten)]
    pub figures: Figures,
    /// The rule that told extrapolated commands from predicted ones: `run` or `late`.
    pub predict_when: String,
}

impl RunResult {
    /// Replays one trace under one strategy.
    ///
    /// # Errors
    /// If the trace is too short to score, or a setting is out of range.
    pub fn of(
        named: &NamedTrace,
        strategy: &Strategy,
        settings: &Settings,
        observer: &mut impl Observer,
    ) -> Result<Self, LoadError> {
        let own = named.settings(settings);
        let score = run(&named.trace, strategy, &own, observer);
        let score = score.map_err(|cause| LoadError::Run(named.name.clone(), cause))?;
        Ok(Self {
            trace: named.name.clone(),
            kind: named.kind.clone(),
            policy: strategy.to_string(),
            commands: score.commands,
            figures: Figures {
                measured_cost_ms: named.measured.as_ref().and_then(|it| it.cost_ms(&own)),
                ..score.into()
            },
            predict_when: settings.predict_when(strategy).to_string(),
        })
    }
}

/// Replays every trace under every strategy, on all cores.
///
/// The results are in order of trace, then of strategy. If hindsight is among the strategies,
/// each has its distance to it.
///
/// # Errors
/// As [`RunResult::of`], or [`LoadError::Cancelled`].
pub fn compare(
    traces: &[NamedTrace],
    strategies: &[Strategy],
    settings: &Settings,
    progress: Progress,
) -> Result<Vec<RunResult>, LoadError> {
    // A refusal should come at once, and always name the first trace at fault.
    traces.iter().try_for_each(|named| named.check(settings))?;
    let count = strategies.len();
    let replay = |named, strategy| RunResult::of(named, strategy, settings, &mut ());
    let replay = |at: usize| replay(&traces[at / count], &strategies[at % count]);
    let mut results = run_all(traces.len() * count, replay, progress)?;
    measure_from_hindsight(&mut results, strategies);
    Ok(results)
}

/// Replays each recording under the policy that it ran with, on all cores.
///
/// # Errors
/// As [`compare`], or if a trace is no recording.
pub fn as_recorded(
    traces: &[NamedTrace],
    settings: &Settings,
    progress: Progress,
) -> Result<Vec<RunResult>, LoadError> {
    let replay = |named| {
        RunResult::of(
            named,
            &recorded_strategy(named, settings)?,
            settings,
            &mut (),
        )
    };
    run_all(traces.len(), |at| replay(&traces[at]), progress)
}

fn run_all(
    total: usize,
    replay: impl Fn(usize) -> Result<RunResult, LoadError> + Sync,
    progress: Progress,
) -> Result<Vec<RunResult>, LoadError> {
    let counted = |index| match (replay(index), progress(total as u64)) {
        (result, ControlFlow::Continue(())) => result,
        (_, ControlFlow::Break(())) => Err(LoadError::Cancelled),
    };
    // Runs differ a thousandfold in length, so each is a task of its own.
    let runs = (0..total).into_par_iter().with_max_len(1);
    runs.map(counted).collect()
}

/// Gives each result its distance to hindsight, if that is among the `strategies`. `results` are in
/// order of trace, then of strategy.
pub fn measure_from_hindsight(results: &mut [RunResult], strategies: &[Strategy]) {
    if let Some(at) = strategies.iter().position(|it| *it == Strategy::Hindsight) {
        for of_trace in results.chunks_mut(strategies.len()) {
            let bound = of_trace[at].figures.cost_ms;
            for RunResult { figures, .. } in of_trace {
                figures.above_hindsight_ms = Some(figures.cost_ms - bound);
            }
        }
    }
}

/// One policy over the traces of one kind of link, or of all kinds.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    /// The kind of link, or `all`.
    pub kind: String,
    /// The policy, as it was written.
    pub policy: String,
    /// How many traces the mean is over.
    pub traces: u64,
    /// The mean.
    #[serde(flatten)]
    pub figures: Figures,
    /// The rule that told extrapolated commands from predicted ones: `run` or `late`.
    pub predict_when: String,
}

impl Summary {
    /// For each policy in order of appearance: the summary over all kinds, then one for each kind.
    pub fn by_policy(results: &[RunResult]) -> Vec<Vec<Self>> {
        let groups = grouped(results.iter().map(|run| (&run.policy, run)));
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_cached_key(|runs| results.iter().position(|it| it.policy == runs[0].policy));
        groups.iter().map(|runs| Self::by_kind(runs)).collect()
    }

    /// `results` are of one policy, and at least one.
    pub(super) fn by_kind(results: &[&RunResult]) -> Vec<Self> {
        let kinds = grouped(results.iter().map(|&run| (&*run.kind, run)));
        let groups = [("all", results.to_vec())].into_iter().chain(kinds);
        let summary = |(kind, group): (&str, Vec<&RunResult>)| Self {
            kind: kind.into(),
            policy: group[0].policy.clone(),
            traces: group.len() as u64,
            figures: Figures::mean(&group),
            predict_when: group[0].predict_when.clone(),
        };
        groups.map(summary).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frontier_keeps_only_what_nothing_beats_on_both() {
        let points = vec![
            (30.0, 2.0),
            (10.0, 9.0),
            (20.0, 9.5),
            (10.0, 8.0),
            (40.0, 2.0),
        ];
        let figures = |&(buffering_ms, starved_share): &(f64, f64)| Figures {
            buffering_ms,
            starved_share,
            ..Figures::default()
        };
        assert_eq!(frontier(points, figures), [(10.0, 8.0), (30.0, 2.0)]);
    }
}
