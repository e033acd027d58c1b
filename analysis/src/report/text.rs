//! A report as text.

use std::fmt::{self, Formatter};

use slackline_experiments::{
    Metric, Unit,
    readout::{CohortReadout, Reading},
};

use super::{
    PhaseState, Report,
    words::{self, COMPARISON, p_value, paragraph},
};
use crate::grid::Grid;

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

    fn units(&self) -> &'static str {
        if self.readout.unit == Unit::Match {
            "matches"
        } else {
            "players"
        }
    }

    fn heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            experiment,
            phase,
            phases,
            ..
        } = self;
        let mut text = format!("Experiment {experiment}, phase {phase}");
        if phases.len() > 1 {
            text += &format!(" of {}", phases.last().unwrap_or(phase));
        }
        text += &match self.state {
            None | Some(PhaseState::Simulated) if self.simulated => {
                " (simulated players).".to_owned()
            }
            Some(state) if self.simulated => format!(" ({state}; simulated players)."),
            Some(state) => format!(" ({state})."),
            None => ".".to_owned(),
        };
        if self.state.is_none() {
            text += " It is not stored, so its arms are taken from its rows, their weights are unknown, \
                     and its control is a guess. Run `slackline experiment apply FILE` to store it.";
        }
        paragraph(f, &text)
    }

    fn totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.platforms.is_empty() {
            return writeln!(f, "\nThere are no rows yet.");
        }
        let figures = [
            "players",
            "extrapolated",
            "predicted",
            "buffering",
            "cost",
            "dilation",
        ];
        let mut grid = Grid::new(&["platform", "arm", "policy"], &figures);
        for row in &self.platforms {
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
        let kind = if readout.sequential {
            "however often you look"
        } else {
            "at one look, planned beforehand"
        };
        let mut text = format!(
            "Lower is better. Cost is buffering plus {} ms times the starved share. Differences are from {}, \
             in ms or percentage points. Intervals are over {} and hold at {}% {kind}.",
            readout.price,
            readout.control,
            self.units(),
            (readout.confidence * 1e4).round() / 100.0
        );
        if readout.cuped {
            text += " Earlier play adjusts the differences (CUPED).";
        }
        writeln!(f)?;
        paragraph(f, &text)
    }

    fn cohort(&self, f: &mut Formatter<'_>, cohort: &CohortReadout) -> fmt::Result {
        let units: u64 = cohort.arms.iter().map(|arm| arm.units).sum();
        let mut text = format!("Cohort {}: {units} {}.", cohort.cohort, self.units());
        if let Some(ratio) = cohort.sample_ratio {
            let finding = if ratio.mismatch { "FAILS" } else { "passes" };
            text += &format!(
                " The sample-ratio check {finding} (p {}).",
                p_value(ratio.p_value)
            );
        }
        let lost = cohort.arms.iter().filter(|arm| arm.without_rows > 0);
        let lost: Vec<_> = lost
            .map(|arm| format!("{} in {}", arm.without_rows, arm.arm))
            .collect();
        if !lost.is_empty() {
            text += &format!(" Exposed but without rows: {}.", lost.join(", "));
        }
        writeln!(f)?;
        paragraph(f, &text)?;
        let mut grid = Grid::new(
            &["metric", "arm"],
            &[&[self.units(), "value"][..], &COMPARISON].concat(),
        );
        let readings = cohort.arms.first().map_or(&[][..], |arm| &arm.metrics);
        for (at, first) in readings.iter().enumerate() {
            let column = || cohort.arms.iter().map(|arm| (arm, &arm.metrics[at]));
            if !self.shows(first, column().map(|(_, reading)| reading), f.alternate()) {
                continue;
            }
            let mut label = match first.statistic {
                "mean" => first.metric.to_string(),
                tail => format!("{} {tail}", first.metric),
            };
            for (arm, reading) in column() {
                let name = if arm.paused {
                    format!("{} (paused)", arm.arm)
                } else {
                    arm.arm.clone()
                };
                let own = [
                    std::mem::take(&mut label),
                    name,
                    arm.units.to_string(),
                    value(reading.metric, reading.comparison.value),
                ];
                let scale = if reading.metric.in_ms() { 1.0 } else { 100.0 };
                grid.push(
                    own.into_iter()
                        .chain(words::comparison(&reading.comparison, |x| {
                            format!("{:+.2}", x * scale)
                        })),
                );
            }
        }
        write!(f, "\n{grid}")
    }

    /// The deciding metric always, with its tails; the usual others once there is data.
    fn shows<'a>(
        &self,
        reading: &Reading,
        mut column: impl Iterator<Item = &'a Reading>,
        all: bool,
    ) -> bool {
        let (decides, mean) = (
            reading.metric == self.readout.metric,
            reading.statistic == "mean",
        );
        let wanted = all || decides || (mean && USUAL.contains(&reading.metric));
        (decides && mean) || (wanted && column.any(|reading| reading.comparison.value.is_some()))
    }

    fn verdicts(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (readout, units) = (&self.readout, self.units());
        let left_out = [
            (readout.testers, "testers".to_owned()),
            (readout.in_two_arms, format!("{units} seen in two arms")),
            (
                readout.unknown,
                format!("{units} in an unknown arm or cohort"),
            ),
        ];
        let left_out = left_out.iter().filter(|(count, _)| *count > 0);
        let left_out: Vec<_> = left_out
            .map(|(count, who)| format!("{who}: {count}"))
            .collect();
        let mut notes = Vec::new();
        if !left_out.is_empty() {
            notes.push(format!(
                "Left out of the analysis are {}.",
                left_out.join("; ")
            ));
        }
        let across = readout
            .differences
            .iter()
            .map(|d| ("Across cohorts".to_owned(), d));
        let within = readout.cohorts.iter().flat_map(|cohort| {
            let scope = format!("Across the platforms of cohort {}", cohort.cohort);
            cohort
                .platform_differences
                .iter()
                .map(move |d| (scope.clone(), d))
        });
        let found = across
            .chain(within)
            .filter(|(_, difference)| difference.differs);
        notes.extend(
            found.map(|(scope, d)| format!("{scope} (p {}): {}", p_value(d.p_holm), d.summary)),
        );
        if !readout.differences.is_empty() && readout.differences.iter().all(|d| !d.differs) {
            notes.push(format!(
                "No arm's effect on {} is shown to differ between cohorts.",
                readout.metric
            ));
        }
        if !notes.is_empty() {
            writeln!(f)?;
        }
        notes.iter().try_for_each(|note| paragraph(f, note))?;
        writeln!(f)?;
        for CohortReadout {
            cohort, verdict, ..
        } in &readout.cohorts
        {
            let arm = verdict
                .arm
                .as_ref()
                .map(|arm| format!(" {arm}"))
                .unwrap_or_default();
            paragraph(
                f,
                &format!(
                    "Verdict for {cohort}: {}{arm}. {}",
                    verdict.decision, verdict.reason
                ),
            )?;
        }
        Ok(())
    }
}

fn value(metric: Metric, value: Option<f64>) -> String {
    match value {
        None => "no data".to_owned(),
        Some(ms) if metric.in_ms() => format!("{ms:.2} ms"),
        Some(share) => format!("{:.2}%", share * 100.0),
    }
}
