//! A stand-in definition for rows whose experiment was never stored.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Arm, AssignedBy, Cohort, Config, Experiment, Settings, Target, Unit};

/// Names past this many are counted as unknown, as no file could have them.
const MOST: usize = 32;

impl Config {
    /// An experiment with these (arm, policy) and cohorts, fit only for a [`Study`](super::Study).
    /// Its weights are unknown, and its control is the arm called `control`, or else the first by
    /// name.
    pub fn inferred<'a>(
        name: &str,
        unit: Unit,
        arms: impl IntoIterator<Item = (&'a str, &'a str)>,
        cohorts: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let arm = |(name, policy): (&str, &str)| Arm {
            name: name.to_owned(),
            weight: None,
            settings: Settings {
                policy: policy.parse().ok(),
                ..Settings::default()
            },
            paused_in: Vec::new(),
            forced: Vec::new(),
        };
        let cohort = |name: &str| Cohort {
            name: name.to_owned(),
            target: Target::default(),
        };
        let arms = BTreeMap::from_iter(arms)
            .into_iter()
            .take(MOST)
            .map(arm)
            .collect();
        let cohorts = BTreeSet::from_iter(cohorts)
            .into_iter()
            .take(MOST)
            .map(cohort)
            .collect();
        let experiment = Experiment {
            unit,
            assigned_by: AssignedBy::Outside,
            ..Experiment::new(name, arms, cohorts)
        };
        Self {
            experiments: vec![experiment],
            ..Self::default()
        }
    }
}
