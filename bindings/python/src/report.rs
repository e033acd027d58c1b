//! A report from players' sums, which the Python half makes from exported rows.

use pyo3::prelude::*;
use serde::Deserialize;
use slackline_analysis::report::Report;
use slackline_experiments::{
    Config, Missing, Outcome, Period,
    readout::{
        Decision, PlayerTotals, Reader, Totals,
        scope::{PhaseState, Question, Scope},
    },
    stats::Method,
};

use crate::convert::{from_json, refuse, to_json};

/// The columns that are summed for each player, in the order that
/// [`ReportBuilder::add`] takes them.
#[pyfunction]
pub fn summed_columns() -> Vec<&'static str> {
    Totals::COLUMNS.to_vec()
}

/// A row of `slackline export --table phases`.
#[derive(Deserialize)]
struct Stored {
    phase: u32,
    state: PhaseState,
    definition: String,
}

/// Unit, player, arm, cohort and platform; whether the arm was forced; the first and last times;
/// whether they returned; and the sums, the earlier sums, and the unit's numerator and denominator
/// of each outcome.
type Row = ([String; 5], bool, [i64; 2], Option<bool>, [Vec<f64>; 3]);

/// An outcome's name, the names of its values, its kind, whether it skips units with no value, and
/// its delay and period in seconds.
type Declaration = (String, Vec<String>, String, bool, u64, Option<u64>);

/// One phase's players, on their way to a report.
#[pyclass(module = "slackline._native")]
pub struct ReportBuilder {
    scope: Scope,
    state: Option<PhaseState>,
    outcomes: Vec<Outcome>,
    reader: Reader,
}

#[pymethods]
impl ReportBuilder {
    /// The texts are JSON: a `Question`, the experiment's stored phases with the newest export's
    /// first, and its `Extent`s. `cohorts` are those of its rows, each after its phase and whether
    /// its players are simulated. The rows are complete up to `exported_us`.
    #[new]
    fn new(
        question: &str,
        phases: &str,
        extents: &str,
        cohorts: Vec<(u32, bool, String)>,
        exported_us: i64,
        sequential: bool,
        confidence: Option<f64>,
    ) -> PyResult<Self> {
        let question: Question = from_json(question)?;
        let phases: Vec<Stored> = from_json(phases)?;
        let name = question.experiment.clone();
        let kind = |it: &Stored| (it.phase, it.state == PhaseState::Simulated);
        let kinds: Vec<_> = phases.iter().map(kind).collect();
        let scope = Scope::of(question, &kinds, from_json(extents)?).map_err(refuse)?;
        let scope = scope.ok_or_else(|| refuse(format!("unknown experiment {name:?}")))?;
        let stored = definition(&phases, &name, scope.phase)?;
        let usual = match sequential {
            true => Method::sequential(),
            false => Method::fixed_horizon(),
        };
        let method = confidence.map_or(Some(usual), |level| usual.with_confidence(level));
        let method =
            method.ok_or_else(|| refuse("confidence: expected at least 0.5 and below 1"))?;
        let own = cohorts
            .into_iter()
            .filter(|it| (it.0, it.1) == (scope.phase, scope.simulated));
        let stored = stored.as_ref().map(|(config, state)| (config, *state));
        let study = scope.study(stored, method, &Vec::from_iter(own.map(|it| it.2)));
        let mut study = study.map_err(refuse)?;
        let state = stored.map(|(_, state)| state);
        study.now_us = Some(exported_us).filter(|_| state != Some(PhaseState::Simulated));
        Ok(Self {
            scope,
            state,
            outcomes: study.experiment().outcomes.clone(),
            reader: Reader::new(study),
        })
    }

    /// The phase, whether its simulated players are read, and when earlier play ends.
    fn scope(&self) -> (u32, bool, Option<i64>) {
        (self.scope.phase, self.scope.simulated, self.scope.began_us)
    }

    fn outcomes(&self) -> Vec<Declaration> {
        let declaration = |it: &Outcome| {
            let names = it.value_names().map(str::to_ascii_lowercase).collect();
            let (delay, period) = (
                it.delay.map_or(0, Period::seconds),
                it.period.map(Period::seconds),
            );
            (
                it.name.clone(),
                names,
                it.kind.to_string(),
                it.missing == Missing::Skip,
                delay,
                period,
            )
        };
        self.outcomes.iter().map(declaration).collect()
    }

    /// The times over which the players are to be summed and added next; `None` when all is read.
    fn next_pass(&mut self) -> Option<(Option<i64>, Option<i64>)> {
        self.reader
            .next_pass()
            .map(|span| (span.since_us, span.until_us))
    }

    /// Takes the next players, in order of unit, cohort and player.
    fn add(&mut self, py: Python<'_>, rows: Vec<Row>) {
        py.detach(|| {
            for (labels, forced, [first_us, last_us], returned, [totals, earlier, outcomes]) in rows
            {
                let [unit, player, arm, cohort, platform] = labels;
                self.reader.add(PlayerTotals {
                    unit,
                    player,
                    arm,
                    cohort,
                    platform,
                    forced,
                    totals: Totals::new(&totals),
                    earlier: Totals::new(&earlier),
                    first_us,
                    last_us,
                    returned,
                    outcomes: outcomes.as_chunks().0.to_vec(),
                });
            }
        });
    }

    /// The report as JSON, and as text.
    fn finish(&self, has_exposures: bool) -> PyResult<(String, String)> {
        let mut readout = self.reader.clone().finish();
        for verdict in readout.cohorts.iter_mut().map(|cohort| &mut cohort.verdict) {
            if !has_exposures && verdict.decision == Decision::Ship {
                (verdict.decision, verdict.arm) = (Decision::Undecided, None);
                verdict.reason += " But it may be losing players, which only the exposures show; \
                                   export them too.";
            }
        }
        let report = Report {
            readout,
            experiment: self.scope.question.experiment.clone(),
            phase: self.scope.phase,
            phases: self.scope.phases.clone(),
            state: self.state,
            simulated: self.scope.simulated,
        };
        Ok((to_json(&report)?, report.to_string()))
    }
}

/// The newest definition of a phase. Older ones, and other databases', must have the same arms.
fn definition(all: &[Stored], name: &str, phase: u32) -> PyResult<Option<(Config, PhaseState)>> {
    let unreadable = |cause| refuse(format!("the exported phase cannot be read: {cause}"));
    let arms = |config: &Config| {
        let experiment = config.experiment(name)?;
        let arms = experiment
            .arms
            .iter()
            .map(|it| (it.name.clone(), it.settings.clone()));
        Some((
            Vec::from_iter(arms),
            experiment.weights(),
            experiment.seed.clone(),
        ))
    };
    let mut newest = None;
    for stored in all.iter().filter(|it| it.phase == phase) {
        let config = stored.definition.parse::<Config>().map_err(unreadable)?;
        let own = arms(&config);
        if arms(&newest.get_or_insert((config, stored.state)).0) != own {
            return Err(refuse(format!(
                "two exports of phases give phase {phase} of {name:?} different arms, weights or \
                 seeds, so their rows cannot be pooled; report on each database's files alone"
            )));
        }
    }
    Ok(newest)
}
