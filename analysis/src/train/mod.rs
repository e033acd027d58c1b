//! Training a model for the `forecast` policy, and scoring it on traces that it has not seen.

mod adam;
mod episode;
mod fit;
mod network;
mod rollout;

use std::fmt::Display;

use rayon::prelude::*;
use slackline_replay::run::Settings;
use slackline_throttle::PolicySpec;

use crate::research::compare::{RunResult, grouped};
use crate::research::load::{LoadError, NamedTrace};

/// How to train. The same traces and options give the same model on the same machine.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Seeds every random choice: 1.
    pub seed: u64,
    /// Steps of gradient descent, each over about a minute of play: 10,000.
    pub steps: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 1,
            steps: 10_000,
        }
    }
}

/// A model file, or `None` without traces. It is trained mostly for the rates, slew, pacing and
/// prices in `settings`, and less for others. `progress` is called after each step.
pub fn train<'a>(
    traces: impl IntoIterator<Item = &'a NamedTrace>,
    settings: &Settings,
    options: Options,
    progress: impl Fn(),
) -> Option<Vec<u8>> {
    let traces = traces.into_iter().map(|named| (&named.kind, &named.trace));
    let kinds = Vec::from_iter(grouped(traces).into_values());
    (!kinds.is_empty()).then(|| {
        fit::fit(
            &kinds,
            episode::Conditions::of(settings),
            options.seed,
            options.steps,
            progress,
        )
    })
}

/// Splits the traces into `count` folds, in order of kind, so that each fold has some of each.
pub fn folds(traces: &[NamedTrace], count: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..traces.len()).collect();
    order.sort_by_key(|&index| &traces[index].kind);
    let count = count.min(traces.len());
    let fold = |first| order.iter().skip(first).step_by(count).copied().collect();
    (0..count).map(fold).collect()
}

/// For each fold, trains on all the other traces, then replays the fold's own at each price.
///
/// Folds run on all cores.
///
/// # Errors
/// If a price is out of range, a held-out trace is too short, or a fold leaves nothing to train on.
pub fn validate(
    traces: &[NamedTrace],
    folds: &[Vec<usize>],
    settings: &Settings,
    prices: &[f64],
    options: Options,
    progress: impl Fn() + Sync,
) -> Result<Vec<RunResult>, LoadError> {
    let refuse = |cause: &dyn Display| LoadError::new("validation", cause);
    // Replay adds the extrapolation price of `settings`.
    let policy = |price| format!("forecast:price={price}").parse::<PolicySpec>();
    let policies: Result<Vec<_>, _> = prices.iter().map(policy).collect();
    let policies = policies.map_err(|cause| refuse(&cause))?;
    let mut held_out = folds.iter().flatten();
    held_out.try_for_each(|&index| traces[index].check(settings))?;
    let score = |fold: &Vec<usize>| {
        let others = (0..traces.len()).filter(|index| !fold.contains(index));
        let model = train(
            others.map(|index| &traces[index]),
            settings,
            options,
            &progress,
        );
        let model = model.ok_or_else(|| refuse(&"no trace is left to train on; add more"))?;
        let mut results = Vec::new();
        for (policy, &price) in policies.iter().zip(prices) {
            let policy = policy.clone().with_model(&model);
            let strategy = policy.map_err(|cause| refuse(&cause))?.into();
            let settings = Settings {
                price,
                ..settings.clone()
            };
            for named in fold.iter().map(|&index| &traces[index]) {
                results.push(RunResult::of(named, &strategy, &settings, &mut ())?);
            }
        }
        Ok(results)
    };
    let results: Result<Vec<_>, _> = folds.par_iter().with_max_len(1).map(score).collect();
    Ok(results?.concat())
}
