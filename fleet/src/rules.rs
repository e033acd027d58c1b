//! From a configuration to one player's policy and the labels of their rows.

use std::{collections::HashMap, sync::Arc};

use slackline_experiments::{Assignment, Config, Pacing, Player, Unit};
use slackline_rows::{Enrollment, Subject};
use slackline_throttle::PolicySpec;

/// The command clock's policy where the experiments name none.
pub const DEFAULT_POLICY: &str = "forecast";

/// A configuration, with the models that one server could read for it.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    experiments: Arc<Config>,
    /// Policies that name a model file, by their text, with that model loaded.
    loaded: HashMap<String, PolicySpec>,
}

/// What one player gets.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The command clock's policy.
    pub command: PolicySpec,
    /// The world clock's policy, if the experiments name one.
    pub world: Option<PolicySpec>,
    /// When the client makes its commands.
    pub pacing: Pacing,
    /// The rows' labels. The server, the session, the world policy and `simulated` are left unset.
    pub subject: Subject,
}

impl Rules {
    /// Assigns players as `experiments` says.
    pub fn new(experiments: Arc<Config>) -> Self {
        Self {
            experiments,
            loaded: HashMap::new(),
        }
    }

    /// Has `load` give each policy that names a model file its model.
    ///
    /// A player whose policy is left without one gets the default and is not enrolled in that
    /// arm, so no row claims a policy that did not run, and no other change is held up.
    pub fn with_models(mut self, mut load: impl FnMut(&PolicySpec) -> Option<PolicySpec>) -> Self {
        let policies = self.experiments.policies();
        for policy in policies.filter(|policy| policy.missing_model().is_some()) {
            self.loaded
                .extend(load(policy).map(|loaded| (policy.to_string(), loaded)));
        }
        self
    }

    /// The configuration.
    pub fn experiments(&self) -> &Arc<Config> {
        &self.experiments
    }

    /// What `player` gets. `default` and `wanted` hold where the experiments say nothing.
    pub fn place(&self, player: &Player<'_>, default: &PolicySpec, wanted: Pacing) -> Placement {
        let Assignment {
            settings,
            mut enrollments,
            ..
        } = self.experiments.assign(player);
        let runnable = |policy: &PolicySpec| match policy.missing_model() {
            Some(_) => self.loaded.get(&policy.to_string()).cloned(),
            None => Some(policy.clone()),
        };
        let command = settings.policy.as_ref().and_then(runnable);
        if command.is_none() {
            enrollments.retain(|place| {
                let experiment = self.experiments.experiment(&place.experiment);
                let arm = experiment.and_then(|experiment| experiment.arm(&place.arm));
                arm.is_some_and(|arm| arm.settings.policy.is_none())
            });
        }
        let command = command.unwrap_or_else(|| default.clone());
        let pacing = settings.pacing.unwrap_or(wanted);

        let mut subject = Subject::default();
        subject.player = player.id.to_owned();
        subject.match_id = player.match_id.to_owned();
        subject.platform = player.platform.to_owned();
        subject.region = player.region.to_owned();
        subject.connection = player.connection.to_owned();
        subject.build = player.build.to_owned();
        subject.policy = command.to_string();
        subject.pacing = pacing.to_string();
        for place in enrollments {
            let mut row = Enrollment::new(place.experiment, place.phase, place.arm, place.cohort);
            row.forced = place.forced;
            row.by_match = place.unit == Unit::Match;
            subject.enrollments.push(row);
        }
        Placement {
            command,
            world: settings.world_policy,
            pacing,
            subject,
        }
    }
}
