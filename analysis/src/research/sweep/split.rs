//! Which traces tune, and which are held out to report on.

use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;
use slackline_throttle::Micros;

use super::plan::Plan;
use crate::research::{
    compare::RunResult,
    load::{LoadError, NamedTrace},
};

/// How the traces were divided.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// Whole traces, drawn within each kind of link.
    Traces,
    /// The only trace was cut in two: the start tunes, and the end reports.
    Time,
    /// Every trace does both, which flatters the larger grids.
    None,
}

/// What a trace is used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Part {
    Tune,
    Report,
    Both,
}

/// Gives each whole trace its part, given its runs. Holding some out takes two traces or more.
pub(super) fn assign(results: &[Vec<RunResult>], plan: &Plan) -> (Split, Vec<Part>) {
    let traces = Vec::from_iter(results.iter().map(|runs| &runs[0]));
    if plan.holdout == 0.0 {
        return (Split::None, vec![Part::Both; traces.len()]);
    }
    // By name first, so that the order of the arguments does not matter.
    let mut order: Vec<usize> = (0..traces.len()).collect();
    order.sort_by_key(|at| &traces[*at].trace);
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(plan.seed));
    order.sort_by_key(|at| &traces[*at].kind);
    // Evenly spaced picks along the row of kinds give each kind its share.
    let count = traces.len();
    let held = ((plan.holdout * count as f64).round() as usize).clamp(1, count - 1);
    let mut parts = vec![Part::Tune; count];
    for pick in 0..held {
        parts[order[(2 * pick + 1) * count / (2 * held)]] = Part::Report;
    }
    (Split::Traces, parts)
}

/// A lone trace as two: one to tune on, and one to report on.
pub(super) fn cut(only: &NamedTrace, plan: &Plan) -> Result<Vec<NamedTrace>, LoadError> {
    let (settings, end) = (&plan.settings, only.trace.end());
    only.check(settings)?;
    let middle = end.scaled(1.0 - plan.holdout);
    let piece = |from, to, which| {
        let piece = only.cut(from, to, format!("{} ({which})", only.name));
        piece.filter(|piece| piece.check(settings).is_ok()).ok_or_else(|| {
            let problem = "one trace is cut in two, to tune on its start and report on its end, \
                           and this one is too short for that; record for longer, or pass --holdout 0";
            LoadError::new(&only.name, problem)
        })
    };
    let start = piece(Micros::ZERO, middle, "start")?;
    Ok(vec![start, piece(middle + Micros::new(1), end, "end")?])
}
