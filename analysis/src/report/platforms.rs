//! Totals for each platform and arm, whatever the cohorts are.

use polars::prelude::{Column, DataFrame, PolarsResult};
use serde::Serialize;
use slackline_experiments::{
    Metric,
    readout::{Play, Readout, Totals},
};

/// One arm on one platform.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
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

#[allow(
    deprecated,
    reason = "its successor, the lazy engine, would double the first build's time"
)]
pub(super) fn totals(plays: &[Play], readout: &Readout) -> PolarsResult<Vec<PlatformTotals>> {
    let frame = frame(plays)?;
    if frame.height() == 0 {
        return Ok(Vec::new());
    }
    let groups = frame.group_by_stable(["platform", "arm"])?;
    let players = groups.clone().select(["player"]).n_unique()?;
    let sums = groups.select(Totals::COLUMNS.iter().copied()).sum()?;
    let arms = readout
        .cohorts
        .first()
        .map_or(&[][..], |cohort| &cohort.arms);
    let place = |name: &str| arms.iter().position(|arm| arm.arm == name);
    let row = |at| -> PolarsResult<PlatformTotals> {
        let text =
            |name| PolarsResult::Ok(sums.column(name)?.str()?.get(at).unwrap_or("").to_owned());
        let sum = |name| {
            sums.column(&format!("{name}_sum"))?
                .get(at)?
                .try_extract::<f64>()
        };
        let totals = Totals::new(
            &Totals::COLUMNS
                .iter()
                .map(sum)
                .collect::<PolarsResult<Vec<_>>>()?,
        );
        let per_command = |metric| totals.value(metric, readout.price).unwrap_or_default();
        let arm = text("arm")?;
        Ok(PlatformTotals {
            platform: text("platform")?,
            policy: place(&arm)
                .map(|at| arms[at].policy.clone())
                .unwrap_or_default(),
            arm,
            players: players.column("player_n_unique")?.get(at)?.try_extract()?,
            commands: totals.commands() as u64,
            extrapolated_share: per_command(Metric::Extrapolated),
            predicted_share: per_command(Metric::Predicted),
            starved_share: per_command(Metric::Starved),
            buffering_ms: per_command(Metric::Buffering),
            cost_ms: per_command(Metric::Cost),
            dilation: totals.value(Metric::Dilation, readout.price),
        })
    };
    let mut rows = (0..sums.height())
        .map(row)
        .collect::<PolarsResult<Vec<_>>>()?;
    rows.sort_by_cached_key(|row| (row.platform.clone(), place(&row.arm), row.arm.clone()));
    Ok(rows)
}

fn frame(plays: &[Play]) -> PolarsResult<DataFrame> {
    let counted = |play: &&Play| !play.forced && play.totals.commands() > 0.0;
    let plays: Vec<&Play> = plays.iter().filter(counted).collect();
    let labels = |name: &str, label: fn(&Play) -> &str| {
        Column::new(
            name.into(),
            plays.iter().map(|play| label(play)).collect::<Vec<_>>(),
        )
    };
    let mut columns = vec![
        labels("platform", |play| &play.platform),
        labels("arm", |play| &play.arm),
        labels("player", |play| &play.player),
    ];
    for (at, &name) in Totals::COLUMNS.iter().enumerate() {
        let sums: Vec<f64> = plays.iter().map(|play| play.totals.sums()[at]).collect();
        columns.push(Column::new(name.into(), sums));
    }
    DataFrame::new(plays.len(), columns)
}
