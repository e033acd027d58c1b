//! Which changes start a new phase.

use crate::Experiment;

/// Whether some arm takes one of `keys` from the default while another sets it.
pub(crate) fn leans_on(experiment: &Experiment, keys: &[&str]) -> bool {
    keys.iter().any(|key| {
        let sets = |arm: &crate::Arm| arm.settings.pairs().any(|(set, _)| set == *key);
        experiment.arms.iter().any(sets) && !experiment.arms.iter().all(sets)
    })
}

/// Whether data from before and after could not be pooled: players change arms, an arm changes
/// meaning, or the arms no longer cover the same stretch of time.
pub(crate) fn starts_phase(before: &Experiment, after: &Experiment) -> bool {
    let arms_differ = before.arms.iter().zip(&after.arms).any(|(a, b)| {
        let resumed = a.paused_in.iter().any(|c| !b.paused_in.contains(c));
        a.name != b.name || a.settings != b.settings || resumed
    });
    let layer = |e: &Experiment| e.layer.as_ref().map(|layer| layer.name.clone());
    arms_differ
        || before.weights() != after.weights()
        || (&before.seed, before.unit) != (&after.seed, after.unit)
        || (&before.cohorts, before.assigned_by) != (&after.cohorts, after.assigned_by)
        || before.quantum != after.quantum
        || before.tick_or_quantum() != after.tick_or_quantum()
        || layer(before) != layer(after)
        || (before.is_stopped() && !after.is_stopped())
}
