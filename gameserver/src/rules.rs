//! What decides a player's policies and whether they are recorded.

use std::{fmt, sync::Arc};

use slackline_experiments::{Arm, Assignment, Config, Pacing};
pub use slackline_fleet::DEFAULT_POLICY;
use slackline_game::Policies;
use slackline_rows::Subject;
use slackline_throttle::PolicySpec;

use crate::Player;

type Choice = dyn Fn(&str) -> bool + Send + Sync;

/// A configuration as one server follows it.
#[derive(Clone, Default)]
pub struct Rules {
    pub(crate) experiments: Arc<Config>,
    fleet: slackline_fleet::Rules,
    recorded: Option<Arc<Choice>>,
}

impl Rules {
    /// Assigns players as `experiments` says.
    pub fn new(experiments: impl Into<Arc<Config>>) -> Self {
        let experiments = experiments.into();
        Self {
            fleet: slackline_fleet::Rules::new(experiments.clone()),
            experiments,
            recorded: None,
        }
    }

    /// Has `load` give each policy that names a model file its model.
    ///
    /// A player whose policy is left without one gets [`DEFAULT_POLICY`] and is not enrolled in
    /// that arm, so no row claims a policy that did not run, and no other change is held up.
    pub fn with_models(mut self, load: impl FnMut(&PolicySpec) -> Option<PolicySpec>) -> Self {
        self.fleet = self.fleet.with_models(load);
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
        describe(player, match_id, |known| self.experiments.assign(known))
    }

    /// The player's policies, and the labels of their rows but for the server and the session.
    pub fn assign(
        &self,
        player: &Player,
        match_id: &str,
        default: &PolicySpec,
    ) -> (Policies, Subject) {
        let wanted = if player.deadline_pacing {
            Pacing::Deadline
        } else {
            Pacing::Frame
        };
        let placed = describe(player, match_id, |known| {
            self.fleet.place(known, default, wanted)
        });
        let mut policies = Policies::new(placed.command);
        if let Some(world) = placed.world {
            policies.world = world;
        }
        policies.deadline_pacing = placed.pacing == Pacing::Deadline;
        let mut subject = placed.subject;
        subject.simulated = player.simulated;
        subject.world_policy = policies.world.to_string();
        (policies, subject)
    }
}

/// Shows `player` to `ask` as assignment knows players.
fn describe<T>(
    player: &Player,
    match_id: &str,
    ask: impl FnOnce(&slackline_experiments::Player<'_>) -> T,
) -> T {
    let outside: Vec<_> = player.arms.clone().into_iter().collect();
    let mut known = slackline_experiments::Player::new(&player.id);
    known.match_id = match_id;
    known.platform = &player.platform;
    known.region = &player.region;
    known.connection = &player.connection;
    known.build = &player.build;
    known.outside = &outside;
    ask(&known)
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
