//! Joins two histories of the configuration, as after a restore from an older backup. Wherever
//! they disagree on who is enrolled, the one that enrols fewer players wins.

use crate::{
    Config, Error, Experiment, State,
    hidden::salt_of,
    phase::{default_starts_phase, edit_starts_phase},
};

impl Config {
    /// What a database with this configuration should hold, once it learns of the version `lost`
    /// that the fleet was running. That is `lost`, unless an operator `has_acted` here since; then
    /// it is this one with the promotions of `lost`. It has the stops of both, and each experiment
    /// is in a phase that neither of them has used for anything else.
    ///
    /// # Errors
    /// If the two together pass a limit of an experiment file.
    pub fn recovered(&self, lost: &Self, has_acted: bool) -> Result<Self, Error> {
        let (base, other) = if has_acted {
            (self, lost)
        } else {
            (lost, self)
        };
        let mut next = base.with_stops_of(other);
        next.recorded.retain(|player| salt_of(player).is_none());
        for e in &other.experiments {
            if base.experiment(&e.name).is_none() {
                let mut stopped = e.clone();
                stopped.state = Some(State::Stopped);
                next.experiments.insert(0, stopped);
            }
        }
        for default in lost.cohort_defaults.iter().rev() {
            if let Some(origin) = &default.promoted
                && next.promoted(&origin.experiment, &default.name).is_none()
            {
                next.cohort_defaults.insert(0, default.clone());
            }
        }
        for e in next.experiments.clone() {
            let phases = [self, lost].map(|it| it.experiment(&e.name).map(|it| it.phase));
            let last = phases.into_iter().flatten().max().unwrap_or(e.phase);
            let is_taken = [self, lost].iter().any(|it| it.clashes(&next, &e, last));
            next.set_phase(&e.name, last + u32::from(is_taken));
        }
        next.changed(&[])
    }

    /// What a server runs while it keeps this configuration, and its source offers another: it
    /// obeys the source's stops, and labels no row with a phase that means something else there.
    pub fn kept_beside(&self, offered: &Self) -> Self {
        let mut kept = self.with_stops_of(offered);
        for e in &mut kept.experiments {
            if e.state() == State::Running && offered.clashes(self, e, e.phase) {
                e.state = Some(State::Paused);
            }
        }
        kept
    }

    /// Whether this configuration uses `phase` for something that cannot be pooled with `e`, which
    /// is an experiment of `other`.
    fn clashes(&self, other: &Self, e: &Experiment, phase: u32) -> bool {
        let own = self.experiment(&e.name).filter(|own| own.phase == phase);
        own.is_some_and(|own| {
            edit_starts_phase(own, e) || default_starts_phase(e, &self.default, &other.default)
        })
    }

    /// This configuration with the kill switch, the stops, the pauses and the lower coverages of
    /// `other`.
    fn with_stops_of(&self, other: &Self) -> Self {
        let mut next = self.clone();
        next.killed |= other.killed;
        for e in &mut next.experiments {
            let Some(other) = other.experiment(&e.name) else {
                continue;
            };
            if e.state() == State::Running || other.is_stopped() {
                e.state = Some(other.state());
            }
            e.coverage = e.coverage.min(other.coverage);
            e.keep_paused_arms_of(other);
        }
        next
    }
}
