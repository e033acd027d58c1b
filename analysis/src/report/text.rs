//! A report as text.

use std::fmt::{self, Formatter};

use slackline_experiments::{
    Metric,
    readout::{CohortReadout, scope::PhaseState},
};

use super::{
    Report,
    words::{self, COMPARISON, p_value, paragraph},
};
use crate::grid::Grid;

/// The metrics whose means are shown beside the deciding one.
const USUAL: [Metric; 5] = [
    Metric::Cost,
    Metric::Extrapolated,
    Metric::Predicted,
    Metric::Buffering,
    Metric::Dilation,
];

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.heading(f)?;
        self.totals(f)?;
        self.method(f)?;
        for cohort in &self.readout.cohorts {
            self.cohort(f, cohort)?;
        }
        self.verdicts(f)
    }
}

impl Report {
    /// The totals and the verdicts, without the intervals between them.
    pub fn summary(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            self.heading(f)?;
            self.totals(f)?;
            self.verdicts(f)
        })
    }

    fn heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut text = format!("Experiment {}, phase {}", self.experiment, self.phase);
        if let [_, .., last] = self.phases[..] {
            text += &format!(" of {last}");
        }
        text += &match (self.state, self.simulated) {
            (None | Some(PhaseState::Simulated), true) => " (simulated players).".to_owned(),
            (Some(state), true) => format!(" ({state}; simulated players)."),
            (Some(state), false) => format!(" ({state})."),
            (None, false) => ".".to_owned(),
        };
        if self.state.is_none() {
            text += " It is not stored, so its arms are taken from its rows, their weights are unknown, \
                     and its control is a guess. Run `slackline experiment apply FILE` to store it.";
        }
        paragraph(f, &text)
    }

    fn totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.readout.platforms.is_empty() {
            return writeln!(f, "\nThere are no rows yet.");
        }
        let metrics = ["extrapolated", "predicted", "buffering", "cost", "dilation"];
        let figures = [&["players"][..], &metrics].concat();
        let mut grid = Grid::new(&["platform", "arm", "policy"], &figures);
        for row in &self.readout.platforms {
            grid.push([
                row.platform.clone(),
                row.arm.clone(),
                row.policy.clone(),
                row.players.to_string(),
                value(Metric::Extrapolated, Some(row.extrapolated_share)),
                value(Metric::Predicted, Some(row.predicted_share)),
                value(Metric::Buffering, Some(row.buffering_ms)),
                value(Metric::Cost, Some(row.cost_ms)),
                value(Metric::Dilation, row.dilation),
            ]);
        }
        write!(f, "\n{grid}")
    }

    fn method(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let readout = &self.readout;
        let (price, control, units) = (readout.price, &readout.control, readout.unit.plural());
        let percent = (readout.confidence * 1e4).round() / 100.0;
        let looks = match readout.sequential {
            true => "however often you look",
            false => "at one look, planned beforehand",
        };
        let starving = match readout.extrapolation_price {
            cheap if cheap < price => {
                format!(
                    "{price} ms times the predicted share and {cheap} ms times the extrapolated"
                )
            }
            _ => format!("{price} ms times the starved"),
        };
        let mut text = format!(
            "Lower is better. Cost is buffering plus {starving} share. \
             Differences are from {control}, in ms or percentage points. Intervals are over \
             {units} and hold at {percent}% {looks}."
        );
        if readout.cuped {
            text += " Earlier play adjusts the differences (CUPED).";
        }
        writeln!(f)?;
        paragraph(f, &text)
    }

    fn cohort(&self, f: &mut Formatter<'_>, cohort: &CohortReadout) -> fmt::Result {
        let (arms, units) = (&cohort.arms, self.readout.unit.plural());
        let count: u64 = arms.iter().map(|arm| arm.units).sum();
        let mut text = format!("Cohort {}: {count} {units}.", cohort.cohort);
        if let Some(ratio) = cohort.sample_ratio {
            let finding = if ratio.mismatch { "FAILS" } else { "passes" };
            let p = p_value(ratio.p_value);
            text += &format!(" The sample-ratio check {finding} (p {p}).");
        }
        let lost = arms.iter().filter(|arm| arm.without_rows > 0);
        let lost = Vec::from_iter(lost.map(|arm| format!("{} in {}", arm.without_rows, arm.arm)));
        if !lost.is_empty() {
            text += &format!(" Exposed but without rows: {}.", lost.join(", "));
        }
        writeln!(f)?;
        paragraph(f, &text)?;
        let figures = [&[units, "value"][..], &COMPARISON].concat();
        let mut grid = Grid::new(&["metric", "arm"], &figures);
        for (at, reading) in arms[0].metrics.iter().enumerate() {
            let (metric, is_mean) = (reading.metric, reading.statistic == "mean");
            let comparisons = || arms.iter().map(|arm| &arm.metrics[at].comparison);
            // The deciding metric's mean is always shown. Its tails and the usual other metrics
            // are shown once there is data.
            let decides = metric == self.readout.metric;
            let wanted = f.alternate() || decides || (is_mean && USUAL.contains(&metric));
            if !(decides && is_mean || wanted && comparisons().any(|it| it.value.is_some())) {
                continue;
            }
            let mut label = match is_mean {
                true => metric.to_string(),
                false => format!("{metric} {}", reading.statistic),
            };
            let scale = if metric.in_ms() { 1.0 } else { 100.0 };
            for (arm, comparison) in arms.iter().zip(comparisons()) {
                let name = arm.arm.clone() + if arm.paused { " (paused)" } else { "" };
                let own = value(metric, comparison.value);
                let cells = [std::mem::take(&mut label), name, arm.units.to_string(), own];
                let compared = words::comparison(comparison, |x| format!("{:+.2}", x * scale));
                grid.push(cells.into_iter().chain(compared));
            }
        }
        write!(f, "\n{grid}")
    }

    /// Who was left out, and where an arm's effect differs between groups of players.
    fn notes(&self) -> Vec<String> {
        let (readout, units) = (&self.readout, self.readout.unit.plural());
        let left_out = words::counted([
            ("testers".to_owned(), readout.testers),
            (format!("{units} seen in two arms"), readout.in_two_arms),
            (
                format!("{units} in an unknown arm or cohort"),
                readout.unknown,
            ),
        ]);
        let mut notes = Vec::new();
        if !left_out.is_empty() {
            let left_out = left_out.join("; ");
            notes.push(format!("Left out of the analysis are {left_out}."));
        }
        let differing = || readout.differences.iter().filter(|it| it.differs);
        notes.extend(differing().map(|it| words::difference("Across cohorts", it)));
        for cohort in &readout.cohorts {
            let scope = format!("Across the platforms of cohort {}", cohort.cohort);
            let differences = cohort.platform_differences.iter();
            notes.extend(differences.map(|it| words::difference(&scope, it)));
        }
        if !readout.differences.is_empty() && differing().next().is_none() {
            let metric = readout.metric;
            notes.push(format!(
                "No arm's effect on {metric} is shown to differ between cohorts."
            ));
        }
        notes
    }

    fn verdicts(&self, f: &mut Formatter<'_>) -> fmt::Result {
        words::paragraphs(f, &self.notes())?;
        let verdict = |it: &CohortReadout| {
            let (cohort, decision, reason) = (&it.cohort, it.verdict.decision, &it.verdict.reason);
            match &it.verdict.arm {
                Some(arm) => format!("Verdict for {cohort}: {decision} {arm}. {reason}"),
                None => format!("Verdict for {cohort}: {decision}. {reason}"),
            }
        };
        words::paragraphs(f, &Vec::from_iter(self.readout.cohorts.iter().map(verdict)))
    }
}

fn value(metric: Metric, value: Option<f64>) -> String {
    value.map_or("no data".to_owned(), |value| metric.scale().format(value))
}
