//! Policies side by side on the same traces.

use std::{collections::BTreeMap, ops::ControlFlow};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use slackline_replay::run::{Observer, Score, Settings, Strategy, run};

use super::load::{LoadError, NamedTrace};

/// The `kind` of a [`Summary`] over every kind of link.
pub const ALL_KINDS: &str = "all";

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
    /// Buffering plus the price times the starved share.
    pub cost_ms: f64,
    /// The mean absolute change of the offset per unit of time.
    pub dilation: f64,
    /// From a key press until its command is due; see [`Score::input_ms`].
    pub input_ms: f64,
    /// The same, if input is read on frames only; see [`Score::frame_input_ms`].
    pub frame_input_ms: f64,
    /// How much more this cost than hindsight, if hindsight was run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above_hindsight_ms: Option<f64>,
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
            input_ms: score.input_ms(),
            frame_input_ms: score.frame_input_ms(),
            above_hindsight_ms: None,
        }
    }
}

impl Figures {
    /// The mean within each kind of link and then across kinds, so that no one kind decides it.
    pub(super) fn mean(outcomes: &[&Outcome]) -> Self {
        let weights = weights(outcomes.iter().map(|outcome| outcome.kind.as_str()));
        let mean = |field: fn(&Self) -> f64| {
            let pairs = outcomes.iter().zip(&weights);
            pairs
                .map(|(outcome, weight)| weight * field(&outcome.figures))
                .sum()
        };
        let has_bound = outcomes
            .iter()
            .all(|one| one.figures.above_hindsight_ms.is_some());
        Self {
            starved_share: mean(|one| one.starved_share),
            extrapolated_share: mean(|one| one.extrapolated_share),
            predicted_share: mean(|one| one.predicted_share),
            buffering_ms: mean(|one| one.buffering_ms),
            cost_ms: mean(|one| one.cost_ms),
            dilation: mean(|one| one.dilation),
            input_ms: mean(|one| one.input_ms),
            frame_input_ms: mean(|one| one.frame_input_ms),
            above_hindsight_ms: has_bound
                .then(|| mean(|one| one.above_hindsight_ms.unwrap_or(0.0))),
        }
    }
}

/// Each trace's weight, given its kind. They add up to 1, and every kind weighs the same.
pub(super) fn weights<'a>(kinds: impl Iterator<Item = &'a str> + Clone) -> Vec<f64> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    kinds
        .clone()
        .for_each(|kind| *counts.entry(kind).or_default() += 1);
    kinds
        .map(|kind| 1.0 / (counts[kind] * counts.len()) as f64)
        .collect()
}

/// One policy on one trace.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Outcome {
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
}

impl Outcome {
    /// Replays one trace under one strategy.
    pub fn of(
        named: &NamedTrace,
        strategy: &Strategy,
        settings: &Settings,
        observer: &mut impl Observer,
    ) -> Result<Self, LoadError> {
        let score = run(&named.trace, strategy, &named.settings(settings), observer);
        let score = score.map_err(|cause| LoadError::new(&named.name, cause))?;
        Ok(Self {
            trace: named.name.clone(),
            kind: named.kind.clone(),
            policy: strategy.to_string(),
            commands: score.commands,
            figures: score.into(),
        })
    }
}

/// Replays every trace under every strategy on all cores, calling `done` after each run.
///
/// The outcomes are in order of trace, then of strategy. If hindsight is among the strategies,
/// each has its distance to it.
pub fn compare(
    traces: &[NamedTrace],
    strategies: &[Strategy],
    settings: &Settings,
    done: &(dyn Fn() + Sync),
) -> Result<Vec<Outcome>, LoadError> {
    compare_until(traces, strategies, settings, &|| {
        done();
        ControlFlow::Continue(())
    })
}

/// As [`compare`], but once `done` breaks, no further run starts and the result is an error.
pub fn compare_until(
    traces: &[NamedTrace],
    strategies: &[Strategy],
    settings: &Settings,
    done: &(dyn Fn() -> ControlFlow<()> + Sync),
) -> Result<Vec<Outcome>, LoadError> {
    // A refusal should come at once, and always name the first trace at fault.
    traces.iter().try_for_each(|named| named.check(settings))?;
    let count = strategies.len();
    let one = |index: usize| {
        let outcome = Outcome::of(
            &traces[index / count],
            &strategies[index % count],
            settings,
            &mut (),
        );
        match done() {
            ControlFlow::Continue(()) => outcome,
            ControlFlow::Break(()) => Err(LoadError::new("replay", "it was stopped")),
        }
    };
    // Runs differ a thousandfold in length, so each is a task of its own.
    let runs = (0..traces.len() * count).into_par_iter().with_max_len(1);
    let mut outcomes = runs.map(one).collect::<Result<Vec<_>, _>>()?;
    measure_from_hindsight(&mut outcomes, strategies);
    Ok(outcomes)
}

/// `outcomes` are in order of trace, then of strategy.
pub(super) fn measure_from_hindsight(outcomes: &mut [Outcome], strategies: &[Strategy]) {
    if let Some(at) = strategies
        .iter()
        .position(|one| *one == Strategy::Hindsight)
    {
        for of_trace in outcomes.chunks_mut(strategies.len()) {
            let bound = of_trace[at].figures.cost_ms;
            for Outcome { figures, .. } in of_trace {
                figures.above_hindsight_ms = Some(figures.cost_ms - bound);
            }
        }
    }
}

/// One policy over the traces of one kind of link, or of all kinds.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    /// The kind of link, or [`ALL_KINDS`].
    pub kind: String,
    /// The policy, as it was written.
    pub policy: String,
    /// How many traces the mean is over.
    pub traces: u64,
    /// The mean.
    #[serde(flatten)]
    pub figures: Figures,
}

impl Summary {
    /// For each policy in order of appearance: the summary over all kinds, then one for each kind.
    pub fn by_policy(outcomes: &[Outcome]) -> Vec<Vec<Self>> {
        let mut places = BTreeMap::new();
        let mut groups: Vec<Vec<&Outcome>> = Vec::new();
        for outcome in outcomes {
            let place = *places.entry(&outcome.policy).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push(outcome);
        }
        groups.iter().map(|group| Self::by_kind(group)).collect()
    }

    /// `outcomes` are of one policy, and at least one.
    pub(super) fn by_kind(outcomes: &[&Outcome]) -> Vec<Self> {
        let mut kinds: BTreeMap<&str, Vec<&Outcome>> = BTreeMap::new();
        outcomes
            .iter()
            .for_each(|one| kinds.entry(&one.kind).or_default().push(one));
        let groups = [(ALL_KINDS, outcomes.to_vec())].into_iter().chain(kinds);
        let summary = |(kind, group): (&str, Vec<&Outcome>)| Self {
            kind: kind.into(),
            policy: group[0].policy.clone(),
            traces: group.len() as u64,
            figures: Figures::mean(&group),
        };
        groups.map(summary).collect()
    }
}
