//! Every arm against the control on one metric.

use super::{Comparison, Method, Sample, Tail, holm};

/// One metric in all arms of a cohort. Each method gives a comparison for each arm, in order and
/// with Holm's correction. The control's has only its value.
#[derive(Clone, Debug)]
pub struct Arms {
    /// Each arm's units.
    pub samples: Vec<Sample>,
    /// The control's index.
    pub control: usize,
    /// An arm is tested only if it and the control each have this many units.
    pub min_units: u64,
}

impl Arms {
    /// Compares the arms' means.
    pub fn means(&self, method: Method) -> Vec<Comparison> {
        self.compare(|arm| self.samples[arm].against(&self.samples[self.control], method))
    }

    /// Compares the value below which `share` of each arm's players lie.
    pub fn percentiles(&self, tails: &[Tail], share: f64, method: Method) -> Vec<Comparison> {
        self.compare(|arm| tails[arm].against(&tails[self.control], share, method))
    }

    fn compare(&self, against_control: impl Fn(usize) -> Comparison) -> Vec<Comparison> {
        let enough = |arm: usize| self.samples[arm].units() >= self.min_units;
        let compare = |arm| match against_control(arm) {
            itself if arm == self.control => Comparison {
                value: itself.value,
                ..Comparison::default()
            },
            tested if enough(arm) && enough(self.control) => tested,
            too_few => too_few.untested(),
        };
        let mut comparisons: Vec<_> = (0..self.samples.len()).map(compare).collect();
        let p_values = Vec::from_iter(comparisons.iter().map(|it| it.p_value));
        for (comparison, corrected) in comparisons.iter_mut().zip(holm(&p_values)) {
            comparison.p_holm = corrected;
        }
        comparisons
    }
}
