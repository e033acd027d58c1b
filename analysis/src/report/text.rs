//! A report as text.

use std::fmt::{self, Formatter};

use slackline_experiments::{
    Better, Metric, Scale,
    readout::{ArmReadout, CohortReadout, Outlier, Reading, Span, scope::PhaseState},
};

use super::{
    Report,
    words::{self, COMPARISON, p_value, paragraph},
};
use crate::grid::Grid;

/// The metrics whose means are shown beside the deciding one.
const USUAL: [Metric; 6] = [
    Metric::Cost,
    Metric::Extrapolated,
    Metric::Predicted,
    Metric::Buffering,
    Metric::Dilation,
    Metric::PlayTime,
];

/// How many outliers the text names, unless it is printed in full.
const OUTLIERS: usize = 3;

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
        let has_gaps = self.phases.last() > Some(&(self.phases.len() as u32));
        if let ([_, .., last], false) = (&self.phases[..], has_gaps) {
            text += &format!(" of {last}");
        }
        text += &match (self.state, self.simulated) {
            (None | Some(PhaseState::Simulated), true) => " (simulated players).".to_owned(),
            (Some(state), true) => format!(" ({state}; simulated players)."),
            (Some(state), false) => format!(" ({state})."),
            (None, false) => ".".to_owned(),
        };
        if has_gaps && self.phases.len() > 1 {
            let phases = Vec::from_iter(self.phases.iter().map(u32::to_string));
            text += &format!(" There are phases {}.", phases.join(", "));
        }
        if self.state.is_none() {
            text += " It is not stored, so its arms are taken from its rows, and their weights are \
                     unknown. Run `slackline experiment apply FILE` to store it.";
        }
        if let Some(span) = self.readout.widened {
            let span = words::span(span);
            text += &format!(" Only hourly totals are kept of that time, so this reads {span}.");
        }
        text += match (self.readout.has_bots_and_people, self.simulated) {
            (false, _) => "",
            (true, false) => {
                " The phase also has bots. They are left out, and harm to them pauses nothing; \
                 `--simulated` reports on them."
            }
            (true, true) => " The phase also has people, so harm to these bots pauses nothing.",
        };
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
        let shown = readout.cohorts.iter().flat_map(|it| self.shown(f, it));
        let mut higher = Vec::new();
        for (_, reading) in shown.filter(|it| it.1.better == Better::Higher) {
            if !higher.contains(&reading.metric.name()) {
                higher.push(reading.metric.name());
            }
        }
        let except = match higher.is_empty() {
            true => String::new(),
            false => format!(", but higher for {}", higher.join(", ")),
        };
        let mut text = format!(
            "Lower is better{except}. Cost is buffering plus {starving} share. \
             Differences are from {control}, in the metric's unit or in points. Intervals are over \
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
        for (at, reading) in self.shown(f, cohort) {
            let (metric, is_mean) = (reading.metric, reading.statistic == "mean");
            let mut label = match is_mean {
                true => metric.to_string(),
                false => format!("{metric} {}", reading.statistic),
            };
            for arm in arms {
                let (units, comparison) = (arm.metrics[at].units, &arm.metrics[at].comparison);
                let name = arm.arm.clone() + if arm.paused { " (paused)" } else { "" };
                let own = value(metric, comparison.value);
                let cells = [std::mem::take(&mut label), name, units.to_string(), own];
                let compared = words::comparison(comparison, |x| signed(metric, x));
                grid.push(cells.into_iter().chain(compared));
            }
        }
        write!(f, "\n{grid}")
    }

    /// The readings that get rows in a cohort's table, each with its place among an arm's.
    fn shown<'a>(&self, f: &Formatter, cohort: &'a CohortReadout) -> Vec<(usize, &'a Reading)> {
        let is_shown = |&(at, reading): &(usize, &Reading)| {
            let (metric, is_mean) = (reading.metric, reading.statistic == "mean");
            let comparisons = || cohort.arms.iter().map(|arm| &arm.metrics[at].comparison);
            let decides = metric == self.readout.metric;
            let is_wanted = match metric {
                Metric::Outcome(_) | Metric::NextDayReturn => is_mean,
                Metric::SilentEnds => is_mean && comparisons().any(|it| it.value > Some(0.0)),
                _ if is_mean => USUAL.contains(&metric),
                _ => decides && metric.better() == Better::Lower,
            };
            let has_data = comparisons().any(|it| it.value.is_some());
            decides && is_mean || has_data && (is_wanted || f.alternate())
        };
        let readings = cohort.arms[0].metrics.iter().enumerate();
        readings.filter(is_shown).collect()
    }

    /// Who was left out or capped, and where an arm's effect differs between groups of players.
    fn notes(&self, in_full: bool) -> Vec<String> {
        let (readout, units) = (&self.readout, self.readout.unit.plural());
        let left_out = words::counted([
            ("testers".to_owned(), readout.testers),
            ("players flagged as cheats".to_owned(), readout.cheats),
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
        if !readout.outliers.is_empty() {
            let limit = if in_full { usize::MAX } else { OUTLIERS };
            let named = Vec::from_iter(readout.outliers.iter().take(limit).map(outlier));
            let rest = match named.len() < readout.outliers.len() {
                true => "; `--all` names more",
                false => "",
            };
            notes.push(format!(
                "Capped as outliers are {}{rest}.",
                named.join("; ")
            ));
        }
        for cohort in &readout.cohorts {
            let cut = |arm: &ArmReadout| Some(self.shared_time(cohort, arm, arm.compared_over?));
            notes.extend(cohort.arms.iter().filter_map(cut));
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

    fn shared_time(&self, cohort: &CohortReadout, arm: &ArmReadout, span: Span) -> String {
        let (cohort, arm, control) = (&cohort.cohort, &arm.arm, &self.readout.control);
        let span = words::span(span);
        format!("In cohort {cohort}, {arm} is compared with {control} while both ran: {span}.")
    }

    fn verdicts(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let notes = self.notes(f.alternate());
        words::paragraphs(f, &notes)?;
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

fn outlier(it: &Outlier) -> String {
    let (unit, arm, metric) = (&it.unit, &it.arm, it.metric);
    let (own, seconds) = (value(metric, Some(it.value)), it.played_seconds);
    format!("{unit} in {arm} ({metric} {own} in {seconds:.0} s of play)")
}

fn value(metric: Metric, value: Option<f64>) -> String {
    value.map_or("no data".to_owned(), |value| metric.scale().format(value))
}

/// A difference with its sign, and without its unit.
fn signed(metric: Metric, difference: f64) -> String {
    match metric.scale() {
        Scale::Millis => format!("{difference:+.2}"),
        Scale::Seconds => format!("{difference:+.1}"),
        Scale::Share => format!("{:+.2}", difference * 100.0),
        Scale::Number if difference < 0.0 => Scale::Number.format(difference),
        Scale::Number => format!("+{}", Scale::Number.format(difference)),
    }
}
