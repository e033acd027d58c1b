//! Which arm a player gets, and why.

use serde::Serialize;

use crate::{Arm, AssignedBy, Cohort, Config, Experiment, Settings, State, Unit, bucket};

/// The most experiments that are running or paused, and so the most that a player is in.
pub const MAX_LIVE: usize = 8;

/// What assignment knows of a player. Start from [`Player::new`] and set the fields.
#[derive(Clone, Copy, Debug, Default)]
pub struct Player<'a> {
    /// The studio's own id, hashed exactly as written: `007` is not `7`.
    pub id: &'a str,
    /// The match, for experiments assigned by match. It must be unique across the fleet.
    pub match_id: &'a str,
    /// Such as `console` or `pc`.
    pub platform: &'a str,
    /// Such as `eu`.
    pub region: &'a str,
    /// Such as `wired` or `wifi`.
    pub connection: &'a str,
    /// The client's build.
    pub build: &'a str,
    /// Arms chosen by an outside system, as (experiment, arm).
    pub outside: &'a [(String, String)],
}

impl<'a> Player<'a> {
    /// A player with no match and no attributes.
    pub fn new(id: &'a str) -> Self {
        Self {
            id,
            ..Self::default()
        }
    }
}

/// A player's place in one experiment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Enrollment {
    /// The experiment's name.
    pub experiment: String,
    /// Its phase.
    pub phase: u32,
    /// The arm's name.
    pub arm: String,
    /// The cohort's name; empty for a tester who is in none.
    pub cohort: String,
    /// A tester, to be left out of the analysis.
    pub forced: bool,
    /// What was assigned.
    pub unit: Unit,
}

/// What a player gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Assignment {
    /// The arms' settings over the defaults. What is still `None` is the server's to choose.
    #[serde(flatten)]
    pub settings: Settings,
    /// The experiments that the player is in; the one that sets the command policy comes first.
    pub enrollments: Vec<Enrollment>,
}

/// Why one experiment did or did not enrol a player.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Explanation {
    /// The experiment's name.
    pub experiment: String,
    /// The arm, when enrolled.
    pub arm: Option<String>,
    /// The reason, in plain words.
    pub reason: String,
}

struct Choice<'a> {
    arm: &'a Arm,
    cohort: Option<&'a Cohort>,
    forced: bool,
}

/// An experiment's choice for a player, if any, and the reason.
type Outcome<'a> = (&'a Experiment, Option<Choice<'a>>, String);

impl Config {
    /// Assigns a player. The result depends on nothing but the configuration and `player`, so
    /// every server agrees. It allocates: call it on joining and on a change, not every tick.
    pub fn assign(&self, player: &Player<'_>) -> Assignment {
        self.assign_where(player, |_, _| true)
    }

    /// As [`assign`](Self::assign), for a server that cannot run every arm. Where `can_run` is
    /// false for the chosen arm, the player is not enrolled and gets none of the arm's settings.
    pub fn assign_where(
        &self,
        player: &Player<'_>,
        can_run: impl Fn(&Experiment, &Arm) -> bool,
    ) -> Assignment {
        let mut chosen: Vec<_> = (self.outcomes(player, false, can_run).into_iter())
            .filter_map(|(experiment, choice, _)| Some((experiment, choice?)))
            .collect();
        chosen.sort_by_key(|(e, _)| e.arms.iter().all(|arm| arm.settings.policy.is_none()));
        let mut assignment = Assignment::default();
        for (experiment, choice) in chosen {
            assignment.settings.fill(&choice.arm.settings);
            assignment.enrollments.push(Enrollment {
                experiment: experiment.name.clone(),
                phase: experiment.phase,
                arm: choice.arm.name.clone(),
                cohort: choice.cohort.map(|c| c.name.clone()).unwrap_or_default(),
                forced: choice.forced,
                unit: experiment.unit,
            });
        }
        for default in &self.cohort_defaults {
            if default.target.holds(player) && !default.except.iter().any(|t| t.holds(player)) {
                assignment.settings.fill(&default.settings);
            }
        }
        assignment.settings.fill(&self.default);
        assignment
    }

    /// Says for each experiment what [`assign`](Self::assign) decides, and why.
    pub fn explain(&self, player: &Player<'_>) -> Vec<Explanation> {
        let explain = |(experiment, choice, reason): Outcome<'_>| Explanation {
            experiment: experiment.name.clone(),
            arm: choice.map(|choice| choice.arm.name.clone()),
            reason,
        };
        let outcomes = self.outcomes(player, true, |_, _| true);
        outcomes.into_iter().map(explain).collect()
    }

    fn outcomes(
        &self,
        player: &Player<'_>,
        stopped_too: bool,
        can_run: impl Fn(&Experiment, &Arm) -> bool,
    ) -> Vec<Outcome<'_>> {
        let wanted = (self.experiments.iter()).filter(|e| stopped_too || !e.is_stopped());
        let mut outcomes: Vec<Outcome<'_>> = wanted
            .map(|experiment| match self.choose(experiment, player) {
                Ok((choice, _)) if !can_run(experiment, choice.arm) => {
                    (experiment, None, "the server cannot run the arm".to_owned())
                }
                Ok((choice, reason)) => (experiment, Some(choice), reason),
                Err(reason) => (experiment, None, reason),
            })
            .collect();
        // A tester skips layers and cohorts, which are what keeps experiments from colliding.
        for index in 0..outcomes.len() {
            let (winner, Some(Choice { forced: true, .. }), _) = outcomes[index] else {
                continue;
            };
            for (other, choice, reason) in &mut outcomes {
                if other.name != winner.name && choice.is_some() && excludes(winner, other) {
                    *choice = None;
                    *reason = format!("a tester in {:?}, which excludes it", winner.name);
                }
            }
        }
        outcomes
    }

    fn choose<'a>(
        &self,
        experiment: &'a Experiment,
        player: &Player<'_>,
    ) -> Result<(Choice<'a>, String), String> {
        if self.killed {
            return Err("the kill switch is on".to_owned());
        }
        if experiment.state() != State::Running {
            return Err(format!("the experiment is {}", experiment.state()));
        }
        let cohort = experiment.cohorts.iter().find(|c| c.target.holds(player));
        let choice = |arm, forced| Choice {
            arm,
            cohort,
            forced,
        };
        let tests = |arm: &&Arm| arm.forced.iter().any(|id| id == player.id);
        if let Some(arm) = experiment.arms.iter().find(tests) {
            let reason = "forced as a tester, and left out of the analysis".to_owned();
            return Ok((choice(arm, true), reason));
        }
        let Some(Cohort { name: cohort, .. }) = cohort else {
            return Err(format!(
                "no cohort holds platform {:?}, region {:?}, connection {:?}, build {:?}",
                player.platform, player.region, player.connection, player.build
            ));
        };
        if let Some(arm) = self.promoted(&experiment.name, cohort) {
            return Err(format!(
                "arm {arm:?} is now the default of cohort {cohort:?}"
            ));
        }
        let (arm, reason) = pick(experiment, player)?;
        if arm.paused_in.contains(cohort) {
            return Err(format!("arm {:?} is paused in cohort {cohort:?}", arm.name));
        }
        Ok((choice(arm, false), format!("cohort {cohort:?}; {reason}")))
    }
}

fn excludes(a: &Experiment, b: &Experiment) -> bool {
    let layers = a.layer.as_ref().zip(b.layer.as_ref());
    layers.is_some_and(|(x, y)| x.name == y.name) || a.shared_setting(b).is_some()
}

/// The arm of an eligible player's unit.
fn pick<'a>(experiment: &'a Experiment, player: &Player<'_>) -> Result<(&'a Arm, String), String> {
    let unit = experiment.unit;
    let id = match unit {
        Unit::Player => player.id,
        Unit::Match => player.match_id,
    };
    if id.is_empty() {
        return Err(format!(
            "it is assigned by {unit}, and there is no {unit} id"
        ));
    }
    if let Some(layer) = &experiment.layer {
        let point = bucket::layer_point(&layer.name, id);
        if !bucket::contains(layer.range, point) {
            let (name, (start, end)) = (&layer.name, layer.range);
            return Err(format!(
                "{unit} {id:?} is at {point} in layer {name:?}, outside [{start}, {end})"
            ));
        }
    }
    let point = bucket::hash(&experiment.seed, id);
    let hashed = format!("{unit} {id:?} hashes to {point}");
    let uncovered = || format!("{hashed}, outside the coverage of {}", experiment.coverage);
    if experiment.assigned_by == AssignedBy::Outside {
        let named = player.outside.iter().find(|(e, _)| *e == experiment.name);
        let (_, name) = named.ok_or("the outside system named no arm")?;
        let unknown = || format!("the outside system named {name:?}, which is not an arm");
        let arm = experiment.arm(name).ok_or_else(unknown)?;
        // The outside system may itself be GrowthBook with this seed, so ramping needs its own.
        let ramp = bucket::hash(&format!("{}__coverage", experiment.seed), id);
        if ramp >= experiment.coverage {
            return Err(format!("outside the coverage of {}", experiment.coverage));
        }
        return Ok((arm, "named by the outside system".to_owned()));
    }
    let ranges = bucket::ranges(&experiment.weights(), experiment.coverage);
    let index = bucket::choose(point, &ranges).ok_or_else(uncovered)?;
    let (start, end) = ranges[index];
    let reason = format!("{hashed}, within [{start:.4}, {end:.4})");
    Ok((&experiment.arms[index], reason))
}
