//! Totals for each platform and arm, whatever the cohorts are.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use slackline_experiments::{
    Metric,
    readout::{PlayerTotals, Readout, Totals},
};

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
    /// Mean buffering plus the price times the starved share.
    pub cost_ms: f64,
    /// Mean absolute change of the offset per unit of time.
    pub dilation: Option<f64>,
}

pub(super) fn totals(plays: &[PlayerTotals], readout: &Readout) -> Vec<PlatformTotals> {
    let arms = readout
        .cohorts
        .first()
        .map_or(&[][..], |cohort| &cohort.arms);
    let mut groups: BTreeMap<_, (HashSet<&str>, Totals)> = BTreeMap::new();
    for play in plays
        .iter()
        .filter(|play| !play.forced && play.totals.commands() > 0.0)
    {
        let place = arms.iter().position(|arm| arm.arm == play.arm);
        let (players, sums) = groups
            .entry((&play.platform, place, &play.arm))
            .or_default();
        players.insert(&play.player);
        sums.add(&play.totals);
    }
    let rows = groups
        .into_iter()
        .map(|((platform, place, arm), (players, totals))| {
            let per_command = |metric| totals.value(metric, readout.price).unwrap_or_default();
            PlatformTotals {
                platform: platform.clone(),
                arm: arm.clone(),
                policy: place.map(|at| arms[at].policy.clone()).unwrap_or_default(),
                players: players.len() as u64,
                commands: totals.commands() as u64,
                extrapolated_share: per_command(Metric::Extrapolated),
                predicted_share: per_command(Metric::Predicted),
                starved_share: per_command(Metric::Starved),
                buffering_ms: per_command(Metric::Buffering),
                cost_ms: per_command(Metric::Cost),
                dilation: totals.value(Metric::Dilation, readout.price),
            }
        });
    rows.collect()
}
