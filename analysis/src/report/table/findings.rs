//! From a table's units to comparisons.

use std::fmt;

use serde::Serialize;
use slackline_experiments::stats::{
    CohortDifference, Comparison, Observation, Sample, SampleRatio, Tail,
};
use slackline_replay::ReadError;

use super::{
    Measure, Request,
    units::{Part, Units},
};
use crate::{
    grid::Grid,
    report::words::{self, COMPARISON, paragraph},
};

/// One arm against the control on one metric.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The arm's name.
    pub arm: String,
    /// The metric as it was asked for, followed by a percentile such as ` p95` if it is one.
    pub metric: String,
    /// The difference, its interval and its p-value.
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

/// One cohort's units, by arm.
struct Cohort<'a> {
    name: &'a str,
    arms: Vec<Vec<&'a Part>>,
}

struct Finder<'a> {
    units: &'a Units,
    request: &'a Request,
    control: usize,
    rivals: Vec<usize>,
    cohorts: Vec<Cohort<'a>>,
}

pub(super) fn find(units: &Units, request: &Request) -> Result<Analysis, ReadError> {
    let arm = |name: &str| {
        let mut known = units.arms.written.clone();
        known.sort();
        let unknown = || {
            ReadError::new(format!(
                "column {:?} has no arm {name:?}; it has {known:?}",
                request.arm
            ))
        };
        units.arms.find(name).ok_or_else(unknown)
    };
    if units.by_id.is_empty() {
        return Err(ReadError::new(
            "the table has no row with both a unit and an arm",
        ));
    }
    let control = arm(&request.control)?;
    let rivals: Vec<_> = units
        .arms
        .sorted()
        .into_iter()
        .filter(|&arm| arm != control)
        .collect();
    if rivals.is_empty() {
        return Err(ReadError::new(format!(
            "column {:?} has only the control arm; there is nothing to compare",
            request.arm
        )));
    }
    let mut weights =
        vec![if request.weights.is_empty() { 1.0 } else { 0.0 }; units.arms.written.len()];
    for (name, weight) in &request.weights {
        weights[arm(name)?] = *weight;
    }
    let finder = Finder {
        units,
        request,
        control,
        rivals,
        cohorts: cohorts(units),
    };
    let mut analysis = Analysis {
        findings: Vec::new(),
        warnings: finder.warnings(&weights),
    };
    for measure in 0..request.measures.len() {
        for percentile in [None]
            .into_iter()
            .chain(request.percentiles.iter().copied().map(Some))
        {
            analysis
                .findings
                .extend(finder.findings(measure, percentile));
        }
    }
    Ok(analysis)
}

fn cohorts(units: &Units) -> Vec<Cohort<'_>> {
    let mut parts = vec![vec![Vec::new(); units.arms.written.len()]; units.cohorts.written.len()];
    let mut in_order: Vec<_> = units.by_id.iter().collect();
    in_order.sort_unstable_by_key(|(id, _)| *id);
    for (arm, unit) in in_order
        .into_iter()
        .filter_map(|(_, unit)| Some((unit.arm?, unit)))
    {
        unit.parts
            .iter()
            .for_each(|part| parts[part.cohort][arm].push(part));
    }
    let cohort = |at: usize| Cohort {
        name: &units.cohorts.written[at],
        arms: std::mem::take(&mut parts[at]),
    };
    units.cohorts.sorted().into_iter().map(cohort).collect()
}

impl Finder<'_> {
    fn name(&self, measure: usize) -> &str {
        let (Measure::Ratio(name) | Measure::Mean(name)) = &self.request.measures[measure];
        name
    }

    fn findings(&self, measure: usize, percentile: Option<f64>) -> Vec<Finding> {
        let mut all: Vec<_> = self
            .cohorts
            .iter()
            .map(|cohort| self.within(cohort, measure, percentile))
            .collect();
        let comparisons =
            |findings: &[Finding]| findings.iter().map(|f| f.comparison.clone()).collect();
        let effects: Vec<_> = self
            .cohorts
            .iter()
            .zip(&all)
            .map(|(cohort, found)| (cohort.name, comparisons(found)))
            .collect();
        let arms: Vec<_> = self
            .rivals
            .iter()
            .map(|&arm| self.units.arms.written[arm].as_str())
            .collect();
        let differences = CohortDifference::test(&arms, &effects, self.request.method);
        for finding in all.iter_mut().flatten() {
            finding.across_cohorts = differences.iter().find(|d| d.arm == finding.arm).cloned();
        }
        all.concat()
    }

    fn within(&self, cohort: &Cohort<'_>, measure: usize, percentile: Option<f64>) -> Vec<Finding> {
        let Self {
            units,
            request,
            control,
            ..
        } = *self;
        let observe = |part: &&Part| {
            let earlier = units
                .observe(part, request.measures.len())
                .unwrap_or_default();
            Some(units.observe(part, measure)?.with_earlier(earlier))
        };
        let observed = |arm: usize| cohort.arms[arm].iter().filter_map(observe);
        let summarise = |arm| -> (Sample, Option<(Tail, f64)>) {
            let tail = |percentile: f64| {
                (
                    Tail::new(observed(arm).map(Observation::own)),
                    percentile / 100.0,
                )
            };
            (observed(arm).collect(), percentile.map(tail))
        };
        let value = |(sample, tail): &(Sample, Option<(Tail, f64)>)| {
            tail.as_ref()
                .map_or(sample.value(), |(tail, share)| tail.value(*share))
        };
        let base = summarise(control);
        let rivals: Vec<_> = self.rivals.iter().map(|&arm| summarise(arm)).collect();
        let compare = |(sample, tail): &(Sample, Option<(Tail, f64)>)| match tail
            .as_ref()
            .zip(base.1.as_ref())
        {
            Some(((tail, share), (control, _))) => tail.against(control, *share, request.method),
            None => sample.against(&base.0, request.method),
        };
        let mut comparisons: Vec<_> = rivals.iter().map(compare).collect();
        Comparison::correct(&mut comparisons);
        let suffix = percentile
            .map(|percentile| format!(" p{percentile}"))
            .unwrap_or_default();
        let each = self.rivals.iter().zip(&rivals).zip(comparisons);
        each.map(|((&arm, own), comparison)| Finding {
            arm: units.arms.written[arm].clone(),
            metric: format!("{}{suffix}", self.name(measure)),
            comparison,
            control_value: value(&base),
            units: own.0.units(),
            control_units: base.0.units(),
            cohort: request.cohort.as_ref().map(|_| cohort.name.to_owned()),
            across_cohorts: None,
        })
        .collect()
    }

    fn warnings(&self, weights: &[f64]) -> Vec<String> {
        let Self { units, request, .. } = *self;
        let torn = units
            .by_id
            .values()
            .filter(|unit| unit.arm.is_none())
            .count() as u64;
        let mut left_out = vec![
            (torn, "units that are in more than one arm".to_owned()),
            (units.unlabelled, "rows with no unit or no arm".to_owned()),
        ];
        let measured = units
            .incomplete
            .iter()
            .take(request.measures.len())
            .enumerate();
        left_out.extend(
            measured.map(|(at, &rows)| (rows, format!("rows with no value for {}", self.name(at)))),
        );
        left_out.retain(|(count, _)| *count > 0);
        let mut warnings: Vec<_> = left_out
            .iter()
            .map(|(count, what)| format!("left out {what}: {count}"))
            .collect();
        let respelled = [&units.arms, &units.cohorts]
            .into_iter()
            .filter_map(|names| names.respelled.as_ref());
        warnings
            .extend(respelled.map(|(first, other)| format!("{other:?} is taken to be {first:?}")));
        for cohort in &self.cohorts {
            let counts = cohort.arms.iter().map(|parts| parts.len() as u64);
            if let Some(ratio) = SampleRatio::test(counts.zip(weights.iter().copied()))
                .filter(|ratio| ratio.mismatch)
            {
                let scope = request
                    .cohort
                    .as_ref()
                    .map(|_| format!(" in cohort {:?}", cohort.name))
                    .unwrap_or_default();
                let fix = if request.weights.is_empty() {
                    "; if the arms were not meant to be equal, pass --weights"
                } else {
                    ""
                };
                warnings.push(format!(
                    "the sample-ratio check fails{scope} (p = {:.1e}): units are being lost or misassigned, and no figure can be trusted{fix}",
                    ratio.p_value
                ));
            }
        }
        warnings
    }
}

impl fmt::Display for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by_cohort = self.findings.iter().any(|finding| finding.cohort.is_some());
        let labels = if by_cohort {
            &["metric", "cohort", "arm"][..]
        } else {
            &["metric", "arm"]
        };
        let mut grid = Grid::new(
            labels,
            &[&["units", "value", "control"][..], &COMPARISON].concat(),
        );
        let mut notes = Vec::new();
        for finding in &self.findings {
            // Three digits of the standard error, or of the value where there is none.
            let scale = finding
                .comparison
                .std_error
                .or(finding.comparison.value)
                .filter(|x| x.is_normal())
                .unwrap_or(1.0);
            let digits = (2.0 - scale.abs().log10().floor()).clamp(0.0, 12.0) as usize;
            let figure = |value: Option<f64>| {
                value.map_or("no data".to_owned(), |x| format!("{x:.digits$}"))
            };
            let own = [
                finding.arm.clone(),
                finding.units.to_string(),
                figure(finding.comparison.value),
                figure(finding.control_value),
            ];
            let cells = [finding.metric.clone()]
                .into_iter()
                .chain(finding.cohort.clone())
                .chain(own);
            grid.push(cells.chain(words::comparison(&finding.comparison, |x| {
                format!("{x:+.digits$}")
            })));
            let across = finding.across_cohorts.iter();
            let note = across
                .map(|d| {
                    format!(
                        "{} (p {}): {}",
                        finding.metric,
                        words::p_value(d.p_holm),
                        d.summary
                    )
                })
                .next();
            notes.extend(note.filter(|note| !notes.contains(note)));
        }
        write!(f, "{grid}{}", if notes.is_empty() { "" } else { "\n" })?;
        notes.iter().try_for_each(|note| paragraph(f, note))
    }
}
