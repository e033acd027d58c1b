//! Totals for each platform and arm, whatever the cohorts are.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::{PlayerTotals, Totals};
use crate::{Experiment, Metric};

/// One arm on one platform.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PlatformTotals {
    /// The platform.
    pub platform: String,
    /// The arm's name.
    pub arm: String,
    /// What the arm sets.
    pub policy: String,
    /// Players with at least one command.
    pub players: u64,
    /// Commands that fell due.
    pub commands: u64,
    /// The share of them that were extrapolated.
    pub extrapolated_share: f64,
    /// The share that were predicted.
    pub predicted_share: f64,
    /// Both together.
    pub starved_share: f64,
    /// Mean buffering.
    pub buffering_ms: f64,
    /// Mean buffering plus the price of each starved command.
    pub cost_ms: f64,
    /// Mean absolute change of the offset per unit of time.
    pub dilation: Option<f64>,
}

/// By platform, and then in the order of the experiment's arms.
pub(super) fn totals(e: &Experiment, players: &[&PlayerTotals]) -> Vec<PlatformTotals> {
    let mut groups: BTreeMap<_, (HashSet<&str>, Totals)> = BTreeMap::new();
    for it in players.iter().filter(|it| it.totals.commands() > 0.0) {
        let index = e.arms.iter().position(|arm| arm.name == it.arm);
        let (ids, totals) = groups.entry((&it.platform, index, &it.arm)).or_default();
        ids.insert(&it.player);
        totals.add(&it.totals);
    }
    let mut rows = Vec::new();
    for ((platform, _, arm), (ids, totals)) in groups {
        let per_command = |metric| totals.value(metric, e.prices()).unwrap_or_default();
        let policy = e.arm(arm).map(|arm| arm.settings.to_string());
        rows.push(PlatformTotals {
            platform: platform.clone(),
            arm: arm.clone(),
            policy: policy.unwrap_or_default(),
            players: ids.len() as u64,
            commands: totals.commands() as u64,
            extrapolated_share: per_command(Metric::Extrapolated),
            predicted_share: per_command(Metric::Predicted),
            starved_share: per_command(Metric::Starved),
            buffering_ms: per_command(Metric::Buffering),
            cost_ms: per_command(Metric::Cost),
            dilation: totals.value(Metric::Dilation, e.prices()),
        });
    }
    rows
}
