//! What looks wrong in a table.

use slackline_experiments::stats::{Arms, CapSurvey, Method, SampleRatio};

use super::{
    request::Request,
    units::{Groups, Units},
};
use crate::report::words;

/// Outliers that are named for each metric in each cohort.
const NAMED: usize = 5;
/// The least [excess](slackline_experiments::stats::Cap::excess) for which a unit that is not capped
/// is worth a warning. Skewed data often has a unit or two below it.
const FAR: f64 = 5.0;
/// Below this p-value, the arms are said to have differed before the experiment.
const IMBALANCE: f64 = 0.01;

pub(super) struct Checks<'a> {
    pub units: &'a Units,
    pub groups: &'a Groups,
    pub request: &'a Request,
    pub control: usize,
    /// Each arm's planned weight.
    pub weights: Vec<f64>,
}

impl Checks<'_> {
    pub fn warnings(&self) -> Vec<String> {
        let Self { units, request, .. } = *self;
        let mut left_out = vec![
            (
                "units that are in more than one arm".to_owned(),
                self.groups.in_two_arms,
            ),
            ("rows with no unit or no arm".to_owned(), units.unlabelled),
        ];
        for (measure, &rows) in request.measures.iter().zip(&units.incomplete) {
            left_out.push((format!("rows with no value for {}", measure.name()), rows));
        }
        let left_out = words::counted(left_out).into_iter();
        let mut warnings: Vec<_> = left_out.map(|it| format!("left out {it}")).collect();
        for (first, other) in units.arms.respelled.iter().chain(&units.cohorts.respelled) {
            warnings.push(format!("{other:?} is taken to be {first:?}"));
        }
        for (cohort, arms) in units.cohorts.sorted().into_iter().zip(&self.groups.cohorts) {
            let mut found = self.unplanned(arms);
            found.extend(self.sample_ratio(arms));
            found.extend(self.imbalance(arms));
            found.extend((0..request.measures.len()).filter_map(|it| self.outliers(arms, it)));
            warnings.extend(found.into_iter().map(|text| match request.cohort {
                Some(_) => format!("in cohort {cohort:?}, {text}"),
                None => text,
            }));
        }
        warnings
    }

    fn unplanned(&self, arms: &[Vec<u32>]) -> Vec<String> {
        let names = self.units.arms.sorted();
        let unplanned =
            (0..arms.len()).filter(|&at| self.weights[at] == 0.0 && !arms[at].is_empty());
        let warning = |at: usize| {
            let (arm, units) = (names[at], arms[at].len());
            format!(
                "arm {arm:?} has {units} units, though --weights plans none: they may be misassigned"
            )
        };
        unplanned.map(warning).collect()
    }

    /// Checks all units, and then those that each metric really compares.
    fn sample_ratio(&self, arms: &[Vec<u32>]) -> Vec<String> {
        let names = self.units.arms.sorted();
        let failure = |counts: &dyn Fn(u32) -> bool| {
            let count = |arm: &Vec<u32>| arm.iter().filter(|&&unit| counts(unit)).count() as u64;
            let counts = Vec::from_iter(arms.iter().map(count));
            let planned = counts.iter().copied().zip(self.weights.iter().copied());
            let ratio = match self.request.method.is_sequential() {
                true => SampleRatio::sequential(planned),
                false => SampleRatio::test(planned),
            };
            let p = ratio.filter(|it| it.mismatch)?.p_value;
            let each = names
                .iter()
                .zip(counts)
                .map(|(arm, units)| format!("{arm:?} has {units}"));
            Some(format!(
                "({}; p = {p:.1e})",
                Vec::from_iter(each).join(", ")
            ))
        };
        if let Some(figures) = failure(&|_| true) {
            let hint = match self.request.weights.is_empty() {
                true => "; if the arms were not meant to be equal, pass --weights",
                false => "",
            };
            return vec![format!(
                "the sample-ratio check fails {figures}: units are being lost or misassigned, and \
                 no figure can be trusted{hint}"
            )];
        }
        let warning = |at: usize| {
            let figures = failure(&|unit| self.units.observe(unit, at).is_some())?;
            let metric = self.request.measures[at].name();
            Some(format!(
                "the sample-ratio check fails for the units that have a value for {metric} \
                 {figures}: one arm has more empty cells, so its figures cannot be trusted; if an \
                 empty cell means 0, as after a join, write 0 there"
            ))
        };
        (0..self.request.measures.len())
            .filter_map(warning)
            .collect()
    }

    /// Random assignment makes the arms alike beforehand, which CUPED relies on.
    fn imbalance(&self, arms: &[Vec<u32>]) -> Vec<String> {
        let (Some(earlier), names) = (&self.request.earlier, self.units.arms.sorted()) else {
            return Vec::new();
        };
        let observe = |&unit: &u32| self.units.observe(unit, self.request.measures.len());
        let before = Arms {
            samples: Vec::from_iter(
                arms.iter()
                    .map(|arm| arm.iter().filter_map(observe).collect()),
            ),
            control: self.control,
            min_units: 0,
        };
        let comparisons = before.means(Method::fixed_horizon()).into_iter().zip(names);
        let warnings = comparisons.filter_map(|(comparison, arm)| {
            let p = comparison.p_holm.filter(|&p| p < IMBALANCE)?;
            Some(format!(
                "the arms differed beforehand: {earlier} is {:+.4} in {arm:?} against the control \
                 (p = {p:.1e}), and --earlier moves the differences to make up for it; check that \
                 assignment was random, and that {earlier:?} was measured first",
                comparison.difference?
            ))
        });
        warnings.collect()
    }

    fn outliers(&self, arms: &[Vec<u32>], measure: usize) -> Option<String> {
        let observed = || {
            let units = arms.iter().zip(self.units.arms.sorted());
            let units = units.flat_map(|(units, arm)| units.iter().map(move |&unit| (unit, arm)));
            units.filter_map(|(unit, arm)| Some((unit, arm, self.units.observe(unit, measure)?)))
        };
        let cap = CapSurvey::from_iter(observed().map(|it| it.2)).cap();
        let mut far = Vec::from_iter(observed().filter_map(|it| Some((cap.excess(it.2)?, it))));
        far.retain(|(excess, _)| self.request.cap || *excess >= FAR);
        far.sort_by(|a, b| b.0.total_cmp(&a.0));
        let named = far.iter().take(NAMED).map(|(_, (unit, arm, it))| {
            let (id, value, weight) = (
                self.units.id(*unit),
                it.own().unwrap_or(0.0),
                it.denominator(),
            );
            format!("{id:?} in {arm:?} ({value:.4}, with a weight of {weight})")
        });
        let (metric, named) = (
            self.request.measures[measure].name(),
            Vec::from_iter(named).join(", "),
        );
        let (count, fate) = match self.request.cap {
            true => (far.len(), "capped"),
            false => (far.len(), "counted in full unless you pass --cap"),
        };
        (count > 0).then(|| format!("outliers in {metric}, {fate}: {count}, led by {named}"))
    }
}
