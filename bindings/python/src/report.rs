//! A report from players' sums, which the Python half makes from exported rows.

use pyo3::prelude::*;
use serde::Deserialize;
use slackline_analysis::report::Report;
use slackline_experiments::{
    Config,
    readout::{
        PlayerTotals, Totals,
        scope::{PhaseState, Question, Scope},
    },
    stats::Method,
};

use crate::convert::{from_json, refuse, to_json};
use crate::work::Workers;

/// The columns of `player_windows` that are summed for each player, in the order that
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

/// Unit, player, arm, cohort and platform; whether the arm was forced; the sums; the earlier sums.
type Row = ([String; 5], bool, Vec<f64>, Vec<f64>);

/// One phase's players, on their way to a report.
#[pyclass(module = "slackline._native")]
pub struct ReportBuilder {
    scope: Scope,
    stored: Option<(Config, PhaseState)>,
    method: Method,
    players: Vec<PlayerTotals>,
}

#[pymethods]
impl ReportBuilder {
    /// The texts are JSON: a `Question`, the experiment's stored phases, and its `Extent`s.
    #[new]
    fn new(
        question: &str,
        phases: &str,
        extents: &str,
        sequential: bool,
        confidence: Option<f64>,
    ) -> PyResult<Self> {
        let question: Question = from_json(question)?;
        let phases: Vec<Stored> = from_json(phases)?;
        let experiment = question.experiment.clone();
        let kind = |it: &Stored| (it.phase, it.state == PhaseState::Simulated);
        let kinds: Vec<_> = phases.iter().map(kind).collect();
        let scope = Scope::of(question, &kinds, from_json(extents)?).map_err(refuse)?;
        let scope = scope.ok_or_else(|| refuse(format!("unknown experiment {experiment:?}")))?;
        let unreadable = |cause| refuse(format!("the exported phase cannot be read: {cause}"));
        let stored = phases.iter().find(|it| it.phase == scope.phase);
        let stored = stored.map(|it| it.definition.parse::<Config>().map(|file| (file, it.state)));
        let stored = stored.transpose().map_err(unreadable)?;
        let usual = match sequential {
            true => Method::sequential(),
            false => Method::fixed_horizon(),
        };
        let method = confidence.map_or(Some(usual), |level| usual.with_confidence(level));
        let method =
            method.ok_or_else(|| refuse("confidence: expected at least 0.5 and below 1"))?;
        // Without players this is quick, and refuses a misspelt control before any row is summed.
        let definition = stored.as_ref().map(|(config, state)| (config, *state));
        scope.read(definition, method, &[]).map_err(refuse)?;
        Ok(Self {
            scope,
            stored,
            method,
            players: Vec::new(),
        })
    }

    /// The phase, whether its simulated players are read, and when earlier play ends.
    fn scope(&self) -> (u32, bool, Option<i64>) {
        (self.scope.phase, self.scope.simulated, self.scope.began_us)
    }

    fn add(&mut self, rows: Vec<Row>) {
        for ([unit, player, arm, cohort, platform], forced, totals, earlier) in rows {
            self.players.push(PlayerTotals {
                unit,
                player,
                arm,
                cohort,
                platform,
                forced,
                totals: Totals::new(&totals),
                earlier: Totals::new(&earlier),
                ..PlayerTotals::default()
            });
        }
    }

    /// The report as JSON, and as text.
    fn finish(&mut self, workers: Workers) -> PyResult<(String, String)> {
        let (players, stored) = (std::mem::take(&mut self.players), self.stored.take());
        let (scope, method) = (self.scope.clone(), self.method);
        workers.run(move |_| {
            let stored = stored.as_ref().map(|(config, state)| (config, *state));
            let report = Report {
                readout: scope.read(stored, method, &players).map_err(refuse)?,
                experiment: scope.question.experiment,
                phase: scope.phase,
                phases: scope.phases,
                state: stored.map(|(_, state)| state),
                simulated: scope.simulated,
            };
            Ok((to_json(&report)?, report.to_string()))
        })
    }
}
