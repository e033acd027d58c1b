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
        let control = &self.samples[self.control];
        self.compare(method, |arm| {
            let arm = &self.samples[arm];
            [
                arm.against(control, method),
                arm.cautiously_against(control, method),
            ]
        })
    }

    /// Compares the value below which `share` of each arm's players lie.
    pub fn percentiles(&self, tails: &[Tail], share: f64, method: Method) -> Vec<Comparison> {
        let control = &tails[self.control];
        self.compare(method, |arm| {
            let arm = &tails[arm];
            [
                arm.against(control, share, method),
                arm.cautiously_against(control, share, method),
            ]
        })
    }

    /// `both_ways` compares an arm by the large-sample method, and cautiously.
    fn compare(
        &self,
        method: Method,
        both_ways: impl Fn(usize) -> [Comparison; 2],
    ) -> Vec<Comparison> {
        let against_control = |arm| {
            let [usual, cautious] = both_ways(arm);
            if self.confirms(&cautious, &usual, method) {
                usual
            } else {
                cautious
            }
        };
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

    /// The large-sample result stands if it has at least half of the cautious one's error, and
    /// finds no difference that the cautious one would lose to the correction over the arms.
    fn confirms(&self, cautious: &Comparison, usual: &Comparison, method: Method) -> bool {
        let errors = cautious.std_error.zip(usual.std_error);
        let finds = |it: &Comparison, method: Method| it.p_value.is_some_and(|p| method.rejects(p));
        errors.is_some_and(|(cautious, usual)| cautious <= 2.0 * usual)
            && (!finds(usual, method) || finds(cautious, method.among(self.samples.len() - 1)))
    }
}
