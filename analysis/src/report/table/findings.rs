//! From a table's units to comparisons.

use std::fmt;

use serde::Serialize;
use slackline_experiments::stats::{
    Arms, Cap, CapSurvey, CohortDifference, Comparison, Observation, Tail,
};

use super::{
    checks::Checks,
    error::TableError,
    request::Request,
    units::{Groups, Units},
};
use crate::{
    grid::Grid,
    report::words::{self, COMPARISON},
};

/// One arm against the control on one metric.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The arm's name.
    pub arm: String,
    /// The metric as it was asked for, followed by a percentile such as ` p95` if it is one.
    pub metric: String,
    /// The arm's value, and the difference with its interval and its p-value.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// The control's own value.
    pub control_value: Option<f64>,
    /// The arm's units.
    pub units: u64,
    /// The control's.
    pub control_units: u64,
    /// The cohort, if the results are broken down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cohort: Option<String>,
    /// Whether this arm's effect on this metric differs between cohorts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub across_cohorts: Option<CohortDifference>,
}

/// What a table shows. It prints as a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analysis {
    /// By metric, then cohort, then arm.
    pub findings: Vec<Finding>,
    /// What was left out, and what looks wrong.
    pub warnings: Vec<String>,
}

struct Finder<'a> {
    units: &'a Units,
    request: &'a Request,
    /// The names of the cohorts and the arms in `groups`.
    cohorts: Vec<&'a str>,
    arms: Vec<&'a str>,
    groups: &'a Groups,
    control: usize,
}

pub(super) fn find(mut units: Units, request: &Request) -> Result<Analysis, TableError> {
    let (groups, units) = (&units.group()?, &units);
    let (arms, column) = (units.arms.sorted(), || request.arm.clone());
    if arms.is_empty() {
        return Err(TableError::NoRows);
    }
    let index = |name: &str| {
        let known = arms.iter().map(ToString::to_string).collect();
        let unknown = TableError::UnknownArm(column(), name.to_owned(), known);
        units.arms.find(name).ok_or(unknown)
    };
    let control = index(&request.control)?;
    if arms.len() == 1 {
        return Err(TableError::OnlyControl(column()));
    }
    let mut weights = vec![if request.weights.is_empty() { 1.0 } else { 0.0 }; arms.len()];
    for (name, weight) in request.weights.iter().filter(|it| it.1 > 0.0) {
        weights[index(name)?] = *weight;
    }
    let finder = Finder {
        units,
        request,
        cohorts: units.cohorts.sorted(),
        arms,
        groups,
        control,
    };
    let mut findings = Vec::new();
    for measure in 0..request.measures.len() {
        findings.extend(finder.findings(measure, None));
        for &percentile in &request.percentiles {
            findings.extend(finder.findings(measure, Some(percentile)));
        }
    }
    let checks = Checks {
        units,
        groups,
        request,
        control,
        weights,
    };
    let warnings = checks.warnings();
    Ok(Analysis { findings, warnings })
}

impl Finder<'_> {
    /// Compares the arms' means in each cohort, or else one percentile of their units.
    fn findings(&self, measure: usize, percentile: Option<f64>) -> Vec<Finding> {
        let (request, control) = (self.request, self.control);
        let suffix = percentile.map(|it| format!(" p{it}")).unwrap_or_default();
        let (mut findings, mut effects) = (Vec::new(), Vec::new());
        for (&cohort, parts) in self.cohorts.iter().zip(&self.groups.cohorts) {
            let observed = || parts.iter().map(|arm| self.observe(arm, measure));
            let cap = match request.cap {
                true => CapSurvey::from_iter(observed().flatten()).cap(),
                false => Cap::default(),
            };
            let arms = Arms {
                samples: Vec::from_iter(
                    observed().map(|arm| arm.map(|it| cap.apply(it)).collect()),
                ),
                control,
                min_units: 0,
            };
            let tails = observed().map(|arm| Tail::new(arm.map(Observation::own)));
            let comparisons = match percentile {
                Some(it) => arms.percentiles(&Vec::from_iter(tails), it / 100.0, request.method),
                None => arms.means(request.method),
            };
            let treatments = (0..parts.len()).filter(|&arm| arm != control);
            findings.extend(treatments.map(|arm| Finding {
                arm: self.arms[arm].to_owned(),
                metric: format!("{}{suffix}", request.measures[measure].name()),
                comparison: comparisons[arm].clone(),
                control_value: comparisons[control].value,
                units: arms.samples[arm].units(),
                control_units: arms.samples[control].units(),
                cohort: request.cohort.as_ref().map(|_| cohort.to_owned()),
                across_cohorts: None,
            }));
            effects.push((cohort, comparisons));
        }
        let differences = CohortDifference::test(&self.arms, &effects, request.method);
        for finding in &mut findings {
            finding.across_cohorts = differences.iter().find(|d| d.arm == finding.arm).cloned();
        }
        findings
    }

    /// The units that have a value for `measure`, each with its earlier value if it has one.
    fn observe(&self, parts: &[u32], measure: usize) -> impl Iterator<Item = Observation> {
        parts.iter().filter_map(move |&part| {
            let now = self.units.observe(part, measure)?;
            let earlier = self.units.observe(part, self.request.measures.len());
            Some(now.with_earlier(earlier.unwrap_or_default()))
        })
    }
}

impl fmt::Display for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels: &[_] = match self.findings.iter().any(|it| it.cohort.is_some()) {
            true => &["metric", "cohort", "arm"],
            false => &["metric", "arm"],
        };
        let figures = [&["units", "value", "control"][..], &COMPARISON].concat();
        let (mut grid, mut notes) = (Grid::new(labels, &figures), Vec::new());
        for finding in &self.findings {
            let (metric, comparison) = (&finding.metric, &finding.comparison);
            // Three digits of the standard error, or of the value where there is none.
            let scale = comparison.std_error.or(comparison.value);
            let scale = scale.filter(|x| x.is_normal()).unwrap_or(1.0);
            let digits = (2.0 - scale.abs().log10().floor()).clamp(0.0, 12.0) as usize;
            let figure = |x: Option<f64>| x.map_or("no data".into(), |x| format!("{x:.digits$}"));
            let mut cells = vec![metric.clone()];
            cells.extend(finding.cohort.clone());
            cells.extend([finding.arm.clone(), finding.units.to_string()]);
            cells.extend([comparison.value, finding.control_value].map(figure));
            cells.extend(words::comparison(comparison, |x| format!("{x:+.digits$}")));
            grid.push(cells);
            let across = finding.across_cohorts.as_ref();
            let note = across.map(|it| words::difference(metric, it));
            notes.extend(note.filter(|note| !notes.contains(note)));
        }
        write!(f, "{grid}")?;
        words::paragraphs(f, &notes)
    }
}
