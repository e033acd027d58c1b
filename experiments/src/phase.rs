//! Which changes start a new phase, because rows from before and after them cannot be pooled.

use crate::{Experiment, Settings};

/// Whether players change arms, an arm changes meaning, or the arms no longer cover the same
/// stretch of time.
pub(crate) fn edit_starts_phase(before: &Experiment, after: &Experiment) -> bool {
    let arms_differ = before.arms.iter().zip(&after.arms).any(|(a, b)| {
        let resumed = a.paused_in.iter().any(|c| !b.paused_in.contains(c));
        a.name != b.name || a.settings != b.settings || resumed
    });
    let layer = |e: &Experiment| e.layer.as_ref().map(|layer| layer.name.clone());
    arms_differ
        || before.weights() != after.weights()
        || (&before.seed, before.unit) != (&after.seed, after.unit)
        || (&before.cohorts, before.assigned_by) != (&after.cohorts, after.assigned_by)
        || (before.quantum, before.tick_or_quantum()) != (after.quantum, after.tick_or_quantum())
        || layer(before) != layer(after)
        || (before.is_stopped() && !after.is_stopped())
}

/// Whether a new `[default]` changes some arms and not others: those that leave a setting to it.
pub(crate) fn default_starts_phase(e: &Experiment, before: &Settings, after: &Settings) -> bool {
    let changes_some_arms = |key: &&str| {
        before.get(key) != after.get(key) && (1..e.arms.len()).contains(&e.arms_that_set(key))
    };
    !e.is_stopped() && Settings::KEYS.iter().any(changes_some_arms)
}
