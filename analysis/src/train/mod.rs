//! Training a model for the `forecast` policy, and judging it on traces that it has not seen.

mod adam;
mod fit;
mod lesson;
mod network;
mod rollout;

use std::collections::BTreeMap;

use rayon::prelude::*;
use slackline_replay::{
    Trace,
    run::{Score, Settings, run},
};
use slackline_throttle::PolicySpec;

use crate::research::load::{LoadError, NamedTrace};

/// How to train. The same traces and options give the same model on the same machine.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Seeds every random choice: 1.
    pub seed: u64,
    /// Steps of gradient descent, each over 49 s of play: 6,000.
    pub steps: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 1,
            steps: 6000,
        }
    }
}

/// A model file, or `None` without traces. `progress` is called after each step.
pub fn train<'a>(
    traces: impl IntoIterator<Item = &'a NamedTrace>,
    options: Options,
    progress: impl Fn(),
) -> Option<Vec<u8>> {
    let mut kinds: BTreeMap<&str, Vec<&Trace>> = BTreeMap::new();
    for named in traces {
        kinds.entry(&named.kind).or_default().push(&named.trace);
    }
    let kinds: Vec<_> = kinds.into_values().collect();
    (!kinds.is_empty()).then(|| fit::fit(&kinds, options.seed, options.steps, progress))
}

/// Deals the traces into `count` folds, in order of kind, so that each fold has some of each.
pub fn folds(traces: &[NamedTrace], count: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..traces.len()).collect();
    order.sort_by_key(|&index| &traces[index].kind);
    let count = count.min(traces.len());
    let fold = |first| order.iter().skip(first).step_by(count).copied().collect();
    (0..count).map(fold).collect()
}

/// A trace's score under a model that was trained without it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HeldOut {
    /// The trace's place in the list.
    pub trace: usize,
    /// The score, at one of the prices.
    pub score: Score,
}

/// For each fold, trains on all the other traces and replays the fold's own at each price.
/// Folds run on all cores.
pub fn validate(
    traces: &[NamedTrace],
    folds: &[Vec<usize>],
    prices: &[f64],
    options: Options,
    progress: impl Fn() + Sync,
) -> Result<Vec<HeldOut>, LoadError> {
    let judge = |fold: &Vec<usize>| {
        let others = (0..traces.len()).filter(|index| !fold.contains(index));
        let model = train(others.map(|index| &traces[index]), options, &progress);
        let nothing = "every trace is held out, which leaves none to train on";
        let model = model.ok_or_else(|| LoadError::new("validation", nothing))?;
        let mut scores = Vec::new();
        for &price in prices {
            let policy = format!("forecast:price={price}").parse::<PolicySpec>();
            let policy = policy.and_then(|policy| policy.with_model(&model));
            let strategy = policy
                .map_err(|cause| LoadError::new("validation", cause))?
                .into();
            let mut settings = Settings::default();
            settings.price = price;
            for &trace in fold {
                let named = &traces[trace];
                let score = run(&named.trace, &strategy, &named.settings(&settings), &mut ());
                let score = score.map_err(|cause| LoadError::new(&named.name, cause))?;
                scores.push(HeldOut { trace, score });
            }
        }
        Ok(scores)
    };
    let scores: Result<Vec<_>, _> = folds.par_iter().with_max_len(1).map(judge).collect();
    Ok(scores?.concat())
}
