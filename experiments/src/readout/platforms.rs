//! Totals for each platform and arm, whatever the cohorts are.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{PlayerTotals, Totals, headcount::Headcount};
use crate::{Experiment, Metric};

/// Past this many pairs of a platform and an arm, new ones are pooled under [`OTHER`].
const MAX_GROUPS: usize = 1_024;
const OTHER: &str = "(other)";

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

/// Sums by platform, the arm's index and the arm's name.
#[derive(Clone, Debug, Default)]
pub(super) struct Platforms(BTreeMap<(String, Option<usize>, String), (Headcount, Totals)>);

impl Platforms {
    pub fn add(&mut self, e: &Experiment, part: &PlayerTotals) {
        if part.totals.commands() <= 0.0 {
            return;
        }
        let index = e.arms.iter().position(|arm| arm.name == part.arm);
        let mut key = (part.platform.clone(), index, part.arm.clone());
        if self.0.len() >= MAX_GROUPS && !self.0.contains_key(&key) {
            let arm = index.map_or(OTHER, |_| &part.arm);
            key = (OTHER.to_owned(), index, arm.to_owned());
        }
        let (players, totals) = self.0.entry(key).or_default();
        players.add(part);
        totals.add(&part.totals);
    }

    /// By platform, and then in the order of the experiment's arms.
    pub fn finish(self, e: &Experiment) -> Vec<PlatformTotals> {
        let mut rows = Vec::new();
        for ((platform, index, arm), (players, totals)) in self.0 {
            let per_command = |metric| totals.value(metric, e.prices()).unwrap_or_default();
            let policy = index.map(|index| e.arms[index].settings.to_string());
            rows.push(PlatformTotals {
                platform,
                arm,
                policy: policy.unwrap_or_default(),
                players: players.count(),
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
}
