//! From the fleet's experiments to one player's policies and the labels of their rows.

use std::sync::Arc;

use slackline_experiments::{Arm, Assignment, Config, Experiment, State, Unit};
use slackline_rows::{Enrollment, Subject};
use slackline_session::Policies;
use slackline_throttle::{Pacing, PolicySpec, PredictWhen, Timing};

use crate::{ClientKind, Player};

/// A server's command policy, unless it or the experiments name another.
pub const DEFAULT_POLICY: &str = "forecast";

fn default_policy() -> PolicySpec {
    DEFAULT_POLICY.parse().expect("this policy is well formed")
}

/// What assignment must know of the server that it assigns for.
#[derive(Clone, Debug)]
pub struct ServerInfo {
    /// Its name in rows.
    pub name: String,
    /// Its rates, and its slew and prediction rule where the experiments set none.
    pub timing: Timing,
    /// Its command policy where the experiments name none.
    pub default_policy: PolicySpec,
    /// Whether its clients run the session's world clock.
    pub has_world_clock: bool,
    /// The game's mode, as rows name it; empty for none.
    pub mode: String,
    /// Whether every interval gets a row. Otherwise a player's calm minute shares one.
    pub has_fixed_rows: bool,
}

impl ServerInfo {
    /// A server with a world clock, whose default policy is `forecast`.
    pub fn new(name: impl Into<String>, timing: Timing) -> Self {
        Self {
            name: name.into(),
            timing,
            default_policy: default_policy(),
            has_world_clock: true,
            mode: String::new(),
            has_fixed_rows: false,
        }
    }

    /// Why this server can run no arm of `experiment`, if it cannot.
    fn obstacle(&self, experiment: &Experiment) -> Option<String> {
        let sets_world = |arm: &Arm| arm.settings.world_policy.is_some();
        if !experiment.runs_at(&self.timing) {
            Some(format!("it {}", experiment.rates_mismatch(&self.timing)))
        } else if !self.has_world_clock && experiment.arms.iter().any(sets_world) {
            Some("it sets world_policy, and this server's clients have no world clock".into())
        } else {
            None
        }
    }
}

/// One version of the experiments, as one server runs it.
///
/// A player whose arm this server cannot run gets neither its settings nor its label, so no row
/// claims what did not run, and nobody is treated without being analysed.
///
/// # Example
/// ```
/// use slackline_reporter::{Assigner, Player, ServerInfo};
///
/// let experiments: slackline_experiments::Config = "default.policy = 'acf'".parse()?;
/// let assigner = Assigner::new(ServerInfo::new("eu-1", Default::default()), experiments);
/// let (policies, labels) = assigner.assign(&Player::new("ann"), "match-7", 1);
/// assert_eq!((policies.command.name(), &*labels.server), ("acf", "eu-1"));
/// # Ok::<(), slackline_experiments::Error>(())
/// ```
#[derive(Clone)]
pub struct Assigner {
    server: ServerInfo,
    experiments: Arc<Config>,
    is_recorded: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Assigner {
    /// Logs a warning for each experiment that `server` cannot run. It reads no file: nobody gets a
    /// policy that lacks its model.
    pub fn new(server: ServerInfo, experiments: impl Into<Arc<Config>>) -> Self {
        let assigner = Self {
            server,
            experiments: experiments.into(),
            is_recorded: Arc::new(|_| false),
        };
        assigner.warnings().for_each(|it| tracing::warn!("{it}"));
        assigner
    }

    /// A line for each running experiment that this server cannot run, with the reason.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let all = self.experiments.experiments().iter();
        all.filter(|it| it.state() == State::Running)
            .filter_map(|it| {
                let why = self.server.obstacle(it)?;
                Some(format!("this server enrols nobody in {:?}: {why}", it.name))
            })
    }

    /// Also records the players whose id `is_chosen`. A server asks between two ticks, so it must
    /// not wait for anything.
    pub fn recording(self, is_chosen: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            is_recorded: Arc::new(is_chosen),
            ..self
        }
    }

    /// Whether the player with this id is chosen for recording.
    pub fn records(&self, id: &str) -> bool {
        (self.is_recorded)(id) || self.experiments.records_id(id)
    }

    /// The experiments.
    pub fn experiments(&self) -> &Arc<Config> {
        &self.experiments
    }

    /// The policies of `player` in the match `match_id`, and the labels of their rows. `session`
    /// tells this connection from the server's others. This allocates.
    pub fn assign(&self, player: &Player, match_id: &str, session: u64) -> (Policies, Subject) {
        self.assign_to(ClientKind::Embedded, player, match_id, session)
    }

    /// As [`assign`](Self::assign), for any kind of client. A game's own client runs under `game`,
    /// unless it can be steered and an arm or the experiments' default names another policy.
    pub fn assign_to(
        &self,
        client: ClientKind,
        player: &Player,
        match_id: &str,
        session: u64,
    ) -> (Policies, Subject) {
        let Assignment {
            settings,
            enrollments,
        } = self.choose_arms(client, player, match_id);
        let is_whole = |policy: &PolicySpec| policy.missing_model().is_none();
        let command = settings
            .policy
            .filter(|it| is_whole(it) && client.can_run(it));
        let mut policies = Policies::new(command.unwrap_or_else(|| match client {
            ClientKind::Embedded if self.server.default_policy.is_game() => default_policy(),
            ClientKind::Embedded => self.server.default_policy.clone(),
            ClientKind::Own(_) => PolicySpec::game(),
        }));
        if let Some(slew) = settings.slew {
            policies = policies
                .with_slew(slew)
                .expect("experiments hold only valid slews");
        }
        policies.world = settings
            .world_policy
            .filter(is_whole)
            .unwrap_or(policies.world);
        policies.predict_when = settings.predict_when;
        let is_deadline = |pacing| pacing == Pacing::Deadline;
        policies.deadline_pacing = settings.pacing.map_or(player.deadline_pacing, is_deadline);

        let enrollments = enrollments.into_iter().map(|it| Enrollment {
            experiment: it.experiment,
            phase: it.phase,
            arm: it.arm,
            cohort: it.cohort,
            forced: it.forced,
            by_match: it.unit == Unit::Match,
        });
        let world_policy = self
            .server
            .has_world_clock
            .then(|| policies.world.to_string());
        let subject = Subject {
            server: self.server.name.clone(),
            session,
            player: player.id.clone(),
            match_id: match_id.to_owned(),
            mode: self.server.mode.clone(),
            platform: player.platform.clone(),
            region: player.region.clone(),
            connection: player.connection.clone(),
            build: player.build.clone(),
            simulated: player.simulated,
            policy: policies.command.to_string(),
            world_policy: world_policy.unwrap_or_default(),
            pacing: policies.pacing().to_string(),
            predict_when: policies.apply(self.server.timing).predict_when.to_string(),
            enrollments: enrollments.collect(),
        };
        let subject = match client {
            ClientKind::Embedded => subject,
            ClientKind::Own(_) => Subject {
                world_policy: String::new(),
                pacing: Subject::GAME_PACING.to_owned(),
                predict_when: PredictWhen::Late.to_string(),
                ..subject
            },
        };
        (policies, subject)
    }

    fn choose_arms(&self, client: ClientKind, player: &Player, match_id: &str) -> Assignment {
        let can_run = |experiment: &Experiment, arm: &Arm| {
            self.server.obstacle(experiment).is_none()
                && client.can_join(experiment)
                && !arm.settings.lacks_model()
                && !arm.settings.has_world_model()
        };
        player.describe(match_id, |it| self.experiments.assign_where(it, can_run))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the tester in arm `b` gets, when that arm has `settings` and its experiment `keys`.
    fn assigned(server: ServerInfo, keys: &str, settings: &str) -> (Policies, Subject) {
        let text = format!(
            "[[experiment]]\nname = 'e'\n{keys}\n\
             arm = [{{ name = 'a' }}, {{ name = 'b', forced = ['bo'], {settings} }}]"
        );
        Assigner::new(server, text.parse::<Config>().unwrap()).assign(&Player::new("bo"), "", 1)
    }

    fn server() -> ServerInfo {
        ServerInfo::new("s", Timing::default())
    }

    #[test]
    fn an_arm_that_cannot_run_gives_no_setting_and_no_label() {
        let no_world = ServerInfo {
            has_world_clock: false,
            ..server()
        };
        for (server, keys, settings) in [
            (server(), "", "policy = 'forecast:model=gone.bin'"),
            (server(), "", "world_policy = 'forecast:model=any.bin'"),
            (server(), "quantum = 20", "policy = 'acf'"),
            (no_world, "", "policy = 'acf', world_policy = 'ewma'"),
        ] {
            let settings = format!("{settings}, pacing = 'deadline', slew = 0.01");
            let (policies, labels) = assigned(server, keys, &settings);
            assert_eq!(policies, Policies::new("forecast".parse().unwrap()));
            assert_eq!((&*labels.policy, labels.enrollments.len()), ("forecast", 0));
        }
    }

    #[test]
    fn a_games_own_client_joins_only_experiments_whose_every_arm_it_can_run() {
        let text = "[[experiment]]\nname = 'e'\narm = [\
            { name = 'own', policy = 'game', forced = ['al'] }, { name = 'ours', policy = 'acf', forced = ['bo'] }]";
        let assigner = Assigner::new(server(), text.parse::<Config>().unwrap());
        let labels = |(_, it): (Policies, Subject)| (it.policy, it.enrollments.len());
        for (id, steered) in [("al", "game"), ("bo", "acf")] {
            let player = Player::new(id);
            let observed =
                |response| labels(assigner.assign_to(ClientKind::Own(response), &player, "", 1));
            assert_eq!(observed("ddnet".parse().ok()), (steered.into(), 1));
            assert_eq!(observed(None), ("game".into(), 0));
            assert_eq!(
                labels(assigner.assign(&player, "", 1)),
                ("forecast".into(), 0)
            );
        }
        let idle = Assigner::new(server(), Config::default());
        assert_eq!(
            idle.assign_to(
                ClientKind::Own("ddnet".parse().ok()),
                &Player::new("bo"),
                "",
                1
            )
            .1
            .policy,
            "game"
        );
    }

    #[test]
    fn a_default_that_cannot_run_is_not_named_in_rows() {
        let text = "default = { policy = 'forecast:model=a', world_policy = 'forecast:model=a' }";
        let assigner = Assigner::new(server(), text.parse::<Config>().unwrap());
        let (policies, labels) = assigner.assign(&Player::new("bo"), "", 1);
        assert_eq!(policies, Policies::new("forecast".parse().unwrap()));
        assert_eq!(labels.world_policy, policies.world.to_string());
    }

    #[test]
    fn an_arm_sets_the_slew_and_the_rule_and_rows_say_which_rule_ran() {
        for (settings, slew, rule) in [
            ("policy = 'acf'", 0.1, "run"),
            (
                "policy = 'acf:goal=no-prediction', slew = '3%'",
                0.03,
                "late",
            ),
            (
                "policy = 'acf:goal=no-surplus', predict_when = 'run'",
                0.1,
                "run",
            ),
        ] {
            let (policies, labels) = assigned(server(), "quantum = 16", settings);
            let timing = policies.apply(Timing::default());
            assert_eq!((timing.slew, timing.predict_when.name()), (slew, rule));
            assert_eq!((&*labels.predict_when, labels.enrollments.len()), (rule, 1));
        }
    }
}
