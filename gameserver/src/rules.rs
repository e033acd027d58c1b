//! What decides a player's policies and whether they are recorded.

use std::{collections::HashMap, fmt, sync::Arc};

use slackline_experiments::{Arm, Assignment, Config, Pacing, Unit};
use slackline_game::Policies;
use slackline_rows::{Enrollment, Subject};
use slackline_throttle::PolicySpec;

use crate::Player;

/// The command clock's policy where the experiments name none.
pub const DEFAULT_POLICY: &str = "forecast";

type Choice = dyn Fn(&str) -> bool + Send + Sync;

/// A configuration as one server follows it.
#[derive(Clone, Default)]
pub struct Rules {
    pub(crate) experiments: Arc<Config>,
    /// Policies that name a model file, by their text, with that model loaded.
    loaded: HashMap<String, PolicySpec>,
    recorded: Option<Arc<Choice>>,
}

impl Rules {
    /// Assigns players as `experiments` says.
    pub fn new(experiments: impl Into<Arc<Config>>) -> Self {
        Self {
            experiments: experiments.into(),
            ..Self::default()
        }
    }

    /// Has `load` give each policy that names a model file its model.
    ///
    /// A player whose policy is left without one gets [`DEFAULT_POLICY`] and is not enrolled in
    /// that arm, so no row claims a policy that did not run, and no other change is held up.
    pub fn with_models(mut self, mut load: impl FnMut(&PolicySpec) -> Option<PolicySpec>) -> Self {
        for policy in self
            .experiments
            .policies()
            .filter(|p| p.missing_model().is_some())
        {
            self.loaded
                .extend(load(policy).map(|loaded| (policy.to_string(), loaded)));
        }
        self
    }

    /// Also records the players whose id `is_chosen`. It is asked between two ticks, when a player
    /// joins and when the rules change, so it must not wait for anything.
    pub fn recording(self, is_chosen: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            recorded: Some(Arc::new(is_chosen)),
            ..self
        }
    }

    pub(crate) fn records(&self, player: &str) -> bool {
        self.recorded
            .as_ref()
            .is_some_and(|is_chosen| is_chosen(player))
    }

    pub(crate) fn arm(&self, experiment: &str, arm: &str) -> Option<&Arm> {
        self.experiments.experiment(experiment)?.arm(arm)
    }

    /// What `player` gets in the match `match_id`.
    pub fn assignment(&self, player: &Player, match_id: &str) -> Assignment {
        let outside: Vec<_> = player.arms.clone().into_iter().collect();
        let mut known = slackline_experiments::Player::new(&player.id);
        known.match_id = match_id;
        known.platform = &player.platform;
        known.region = &player.region;
        known.connection = &player.connection;
        known.build = &player.build;
        known.outside = &outside;
        self.experiments.assign(&known)
    }

    /// The player's policies, and the labels of their rows but for the server and the session.
    pub fn assign(
        &self,
        player: &Player,
        match_id: &str,
        default: &PolicySpec,
    ) -> (Policies, Subject) {
        let Assignment {
            settings,
            mut enrollments,
            ..
        } = self.assignment(player, match_id);
        let runnable = |policy: &PolicySpec| match policy.missing_model() {
            Some(_) => self.loaded.get(&policy.to_string()).cloned(),
            None => Some(policy.clone()),
        };
        let command = settings.policy.as_ref().and_then(runnable);
        if command.is_none() {
            enrollments.retain(|place| {
                let arm = self.arm(&place.experiment, &place.arm);
                arm.is_some_and(|arm| arm.settings.policy.is_none())
            });
        }
        let mut policies = Policies::new(command.unwrap_or_else(|| default.clone()));
        if let Some(world) = settings.world_policy {
            policies.world = world;
        }
        let wanted = if player.deadline_pacing {
            Pacing::Deadline
        } else {
            Pacing::Frame
        };
        let pacing = settings.pacing.unwrap_or(wanted);
        policies.deadline_pacing = pacing == Pacing::Deadline;

        let mut subject = Subject::default();
        subject.player = player.id.clone();
        subject.match_id = match_id.to_owned();
        subject.platform = player.platform.clone();
        subject.region = player.region.clone();
        subject.connection = player.connection.clone();
        subject.build = player.build.clone();
        subject.simulated = player.simulated;
        subject.policy = policies.command.to_string();
        subject.world_policy = policies.world.to_string();
        subject.pacing = pacing.to_string();
        for place in enrollments {
            let mut row = Enrollment::new(place.experiment, place.phase, place.arm, place.cohort);
            row.forced = place.forced;
            row.by_match = place.unit == Unit::Match;
            subject.enrollments.push(row);
        }
        (policies, subject)
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rules")
            .field("experiments", &self.experiments)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arm_whose_model_is_missing_enrols_nobody() {
        let text = r#"
            [[experiment]]
            name = "e"
            arm = [
                { name = "a", policy = "acf", forced = ["ada"] },
                { name = "b", policy = "forecast:model=gone.bin", forced = ["bo"] },
            ]
        "#;
        let rules = Rules::new(text.parse::<Config>().unwrap()).with_models(|_| None);
        let labels = |id| {
            rules
                .assign(&Player::new(id), "", &"none".parse().unwrap())
                .1
        };
        assert_eq!(
            (&*labels("ada").policy, labels("ada").enrollments.len()),
            ("acf", 1)
        );
        assert_eq!(
            (&*labels("bo").policy, labels("bo").enrollments.len()),
            ("none", 0)
        );
    }
}
