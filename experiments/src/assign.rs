//! Which arm a player gets, and why.

use serde::Serialize;

use crate::{
    Arm, AssignedBy, Cohort, Config, Experiment, Player, Settings, State, Unit, bucket,
    hidden::has_hidden,
};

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

/// The arm that an experiment gives a player, and why.
struct Choice<'a> {
    arm: &'a Arm,
    forced: bool,
    reason: String,
}

/// An experiment's choice, or its reason to leave the player out.
type Chosen<'a> = Result<Choice<'a>, String>;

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
        let live = self.experiments.iter().filter(|e| !e.is_stopped());
        let mut choices = self.choices(live, player, can_run);
        choices.sort_by_key(|(e, _)| e.arms.iter().all(|arm| arm.settings.policy.is_none()));
        let (mut settings, mut enrollments) = (Settings::default(), Vec::new());
        for (experiment, choice) in choices {
            let Ok(choice) = choice else { continue };
            let cohort = cohort_of(experiment, player);
            settings = settings.or(&choice.arm.settings);
            enrollments.push(Enrollment {
                experiment: experiment.name.clone(),
                phase: experiment.phase,
                arm: choice.arm.name.clone(),
                cohort: cohort.map(|c| c.name.clone()).unwrap_or_default(),
                forced: choice.forced,
                unit: experiment.unit,
            });
        }
        for default in &self.cohort_defaults {
            if default.target.matches(player) && !default.except.iter().any(|t| t.matches(player)) {
                settings = settings.or(&default.settings);
            }
        }
        Assignment {
            settings: settings.or(&self.default),
            enrollments,
        }
    }

    /// Says for each experiment what [`assign`](Self::assign) decides, and why.
    pub fn explain(&self, player: &Player<'_>) -> Vec<Explanation> {
        let explain = |(experiment, choice): (&Experiment, Chosen<'_>)| Explanation {
            experiment: experiment.name.clone(),
            arm: choice.as_ref().ok().map(|choice| choice.arm.name.clone()),
            reason: choice.map_or_else(|reason| reason, |choice| choice.reason),
        };
        let choices = self.choices(self.experiments.iter(), player, |_, _| true);
        choices.into_iter().map(explain).collect()
    }

    fn choices<'a>(
        &self,
        experiments: impl Iterator<Item = &'a Experiment>,
        player: &Player<'_>,
        can_run: impl Fn(&Experiment, &Arm) -> bool,
    ) -> Vec<(&'a Experiment, Chosen<'a>)> {
        let choose = |e| match self.choose(e, player) {
            Ok(choice) if !can_run(e, choice.arm) => Err("the server cannot run it".to_owned()),
            chosen => chosen,
        };
        let mut choices: Vec<_> = experiments.map(|e| (e, choose(e))).collect();
        // Layers and cohorts keep experiments from colliding, but a tester skips both. So the
        // experiment that forces a tester takes them out of any that it would collide with.
        for index in 0..choices.len() {
            let (forcing, Ok(Choice { forced: true, .. })) = choices[index] else {
                continue;
            };
            for (other, choice) in &mut choices {
                if other.name != forcing.name && choice.is_ok() && collide(forcing, other) {
                    *choice = Err(format!("a tester in {:?}, which excludes it", forcing.name));
                }
            }
        }
        choices
    }

    fn choose<'a>(&self, experiment: &'a Experiment, player: &Player<'_>) -> Chosen<'a> {
        if self.killed {
            return Err("the kill switch is on".to_owned());
        }
        if experiment.state() != State::Running {
            return Err(format!("the experiment is {}", experiment.state()));
        }
        let forces_player = |arm: &&Arm| {
            arm.forced.iter().any(|id| id == player.id) || has_hidden(&arm.forced, player.id)
        };
        if let Some(arm) = experiment.arms.iter().find(forces_player) {
            return Ok(Choice {
                arm,
                forced: true,
                reason: "forced as a tester, and left out of the analysis".to_owned(),
            });
        }
        let Some(Cohort { name: cohort, .. }) = cohort_of(experiment, player) else {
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
        Ok(Choice {
            arm,
            forced: false,
            reason: format!("cohort {cohort:?}; {reason}"),
        })
    }
}

fn cohort_of<'a>(experiment: &'a Experiment, player: &Player<'_>) -> Option<&'a Cohort> {
    experiment.cohorts.iter().find(|c| c.target.matches(player))
}

fn collide(a: &Experiment, b: &Experiment) -> bool {
    let layers = a.layer.as_ref().zip(b.layer.as_ref());
    layers.is_some_and(|(x, y)| x.name == y.name) || a.shared_setting(b).is_some()
}

/// The arm of an eligible player's unit and the reason for it, or the reason why there is none.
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
        // The outside system may itself be GrowthBook with this seed. The coverage then needs a
        // seed of its own, or a ramp would keep some arms and drop others.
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
