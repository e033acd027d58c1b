//! What an experiment file describes.

use serde::{Serialize, Serializer};
use slackline_throttle::{Micros, Pacing, PolicySpec, PredictWhen, Timing};

use crate::{AssignedBy, Metric, State, Target, Unit};

/// Everything that a fleet needs in order to assign players. A value of this type is always
/// valid: it comes from a checked file, or from a checked [`Change`](crate::Change) to one.
///
/// It serialises without the ids of testers and recorded players, so a server may publish it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Config {
    pub(crate) killed: bool,
    pub(crate) default: Settings,
    pub(crate) cohort_defaults: Vec<CohortDefault>,
    pub(crate) experiments: Vec<Experiment>,
    #[serde(skip)]
    pub(crate) recorded: Vec<String>,
}

impl Config {
    /// The experiments, stopped ones included.
    pub fn experiments(&self) -> &[Experiment] {
        &self.experiments
    }

    /// The experiment called `name`.
    pub fn experiment(&self, name: &str) -> Option<&Experiment> {
        self.experiments.iter().find(|e| e.name == name)
    }

    /// What a player gets when no arm and no cohort's default says otherwise.
    pub fn default_settings(&self) -> &Settings {
        &self.default
    }

    /// Defaults for particular cohorts. For each setting, the first one that holds a player wins.
    pub fn cohort_defaults(&self) -> &[CohortDefault] {
        &self.cohort_defaults
    }

    /// The arm that was promoted for a cohort of an experiment.
    pub fn promoted(&self, experiment: &str, cohort: &str) -> Option<&str> {
        let named = self.cohort_defaults.iter().filter(|d| d.name == cohort);
        let mut origins = named.filter_map(|default| default.promoted.as_ref());
        let origin = origins.find(|origin| origin.experiment == experiment)?;
        Some(&origin.arm)
    }

    /// Whether the kill switch is on.
    pub fn killed(&self) -> bool {
        self.killed
    }

    /// Whether an operator has switched recording on for the player with this pseudonym.
    pub fn records(&self, pseudonym: &str) -> bool {
        self.recorded.iter().any(|player| player == pseudonym)
    }

    /// Whether [`records`](Self::records) is true of anyone.
    pub fn records_anyone(&self) -> bool {
        !self.recorded.is_empty()
    }

    /// This configuration without the real ids of testers, for those who may only read.
    pub fn without_testers(&self) -> Self {
        let mut config = self.clone();
        let arms = config.experiments.iter_mut().flat_map(|e| &mut e.arms);
        arms.for_each(|arm| arm.forced.clear());
        config
    }

    /// Only the experiment called `name` and its promotions: all that its analysis needs.
    pub fn only(&self, name: &str) -> Self {
        let mut config = Self::default();
        config.experiments.extend(self.experiment(name).cloned());
        let from_it =
            |d: &&CohortDefault| d.promoted.as_ref().is_some_and(|o| o.experiment == name);
        config.cohort_defaults = self
            .cohort_defaults
            .iter()
            .filter(from_it)
            .cloned()
            .collect();
        config
    }

    /// Renumbers the phase of the experiment called `name`, within 1 and a billion.
    pub fn set_phase(&mut self, name: &str, phase: u32) {
        let named = self.experiments.iter_mut().filter(|e| e.name == name);
        named.for_each(|experiment| experiment.phase = phase.clamp(1, 1_000_000_000));
    }

    /// Every policy that a player could get, so that the models they name can be loaded up front.
    pub fn policies(&self) -> impl Iterator<Item = &PolicySpec> {
        let live = self.experiments.iter().filter(|e| !e.is_stopped());
        let arms = live.flat_map(|e| &e.arms).map(|arm| &arm.settings);
        let defaults = self.cohort_defaults.iter().map(|default| &default.settings);
        let all = [&self.default].into_iter().chain(defaults).chain(arms);
        all.flat_map(|settings| settings.policy.iter().chain(&settings.world_policy))
    }
}

/// What an arm or a default sets. `None` leaves the choice to the next default, and in the end to
/// the server.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Settings {
    /// The command clock's policy.
    #[serde(serialize_with = "as_text")]
    pub policy: Option<PolicySpec>,
    /// The policy of the client's world clock.
    #[serde(serialize_with = "as_text")]
    pub world_policy: Option<PolicySpec>,
    /// When the client makes its commands.
    #[serde(serialize_with = "as_text")]
    pub pacing: Option<Pacing>,
    /// The share by which the client's command clock may run fast or slow, from 0 to 0.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slew: Option<f64>,
    /// When the server stops waiting for a missing command and predicts it.
    #[serde(serialize_with = "as_text", skip_serializing_if = "Option::is_none")]
    pub predict_when: Option<PredictWhen>,
}

fn as_text<S: Serializer>(value: &Option<impl ToString>, out: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(ToString::to_string).serialize(out)
}

fn as_ms<S: Serializer>(length: &Option<Micros>, out: S) -> Result<S::Ok, S::Error> {
    length.map(Micros::ms).serialize(out)
}

impl Settings {
    /// Takes from `other` what is not set yet.
    pub(crate) fn fill(&mut self, other: &Self) {
        self.policy = self.policy.take().or_else(|| other.policy.clone());
        self.world_policy = (self.world_policy.take()).or_else(|| other.world_policy.clone());
        self.pacing = self.pacing.or(other.pacing);
        self.slew = self.slew.or(other.slew);
        self.predict_when = self.predict_when.or(other.predict_when);
    }

    pub(crate) fn keys_that_differ(&self, other: &Self) -> Vec<&'static str> {
        let (ours, theirs): (Vec<_>, Vec<_>) = (self.pairs().collect(), other.pairs().collect());
        let all = ours.iter().chain(&theirs);
        all.filter(|pair| ours.contains(pair) != theirs.contains(pair))
            .map(|pair| pair.0)
            .collect()
    }

    /// The keys that are set, with their values.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&'static str, String)> {
        let text = |spec: &Option<PolicySpec>| spec.as_ref().map(ToString::to_string);
        let all = [
            ("policy", text(&self.policy)),
            ("world_policy", text(&self.world_policy)),
            ("pacing", self.pacing.map(|pacing| pacing.to_string())),
            ("slew", self.slew.map(|slew| slew.to_string())),
            (
                "predict_when",
                self.predict_when.map(|rule| rule.to_string()),
            ),
        ];
        all.into_iter().filter_map(|(k, value)| Some((k, value?)))
    }
}

impl std::fmt::Display for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let part = |(key, value)| match key {
            "policy" => value,
            _ => format!("{key} {value}"),
        };
        let parts: Vec<String> = self.pairs().map(part).collect();
        if parts.is_empty() {
            return f.pad("the default");
        }
        f.pad(&parts.join("; "))
    }
}

/// The default of one cohort, written in a file or made by a promotion.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CohortDefault {
    /// The cohort's name.
    pub name: String,
    /// Who is in it.
    #[serde(flatten)]
    pub target: Target,
    /// Who is not: the cohorts that came before it in its experiment.
    pub except: Vec<Target>,
    /// What they get.
    #[serde(flatten)]
    pub settings: Settings,
    /// Where it was promoted from.
    pub promoted: Option<Origin>,
}

/// The arm that a promotion came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Origin {
    /// The experiment's name.
    pub experiment: String,
    /// The arm's name.
    pub arm: String,
}

/// One experiment in its current phase.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Experiment {
    /// Its name in rows, reports and commands.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// A file may leave this out, so that applying it again does not undo a pause or a stop.
    #[serde(serialize_with = "state_or_running")]
    pub(crate) state: Option<State>,
    /// Counts from 1. Each phase is analysed apart.
    pub phase: u32,
    /// The hash's seed; the name unless stated.
    pub seed: String,
    /// What is assigned.
    pub unit: Unit,
    /// Who picks the arm.
    pub assigned_by: AssignedBy,
    /// The share of eligible units that are enrolled, from 0 to 1.
    pub coverage: f64,
    /// A file may leave the coverage out, so that applying it again does not undo a ramp.
    #[serde(skip)]
    pub(crate) states_coverage: bool,
    /// Its part of an exclusive layer.
    pub layer: Option<Layer>,
    /// The time between server ticks that the experiment is for. `None` means the quantum.
    #[serde(serialize_with = "as_ms", skip_serializing_if = "Option::is_none")]
    pub tick: Option<Micros>,
    /// The length of one command that the experiment is for. `None` accepts any server's.
    #[serde(serialize_with = "as_ms", skip_serializing_if = "Option::is_none")]
    pub quantum: Option<Micros>,
    /// The arm that the others are compared with.
    pub control: String,
    /// The metric that the verdict rests on.
    pub metric: Metric,
    /// Milliseconds of buffering that a starved command is worth, for the cost.
    pub price: f64,
    /// The smallest relative change in the metric that is worth finding.
    pub min_effect: f64,
    /// Units that an arm and the control each need in a cohort before a verdict or a guardrail.
    pub min_units: u32,
    /// The arms, in the order of their bucket ranges.
    pub arms: Vec<Arm>,
    /// At least one. A player belongs to the first that holds them.
    pub cohorts: Vec<Cohort>,
    /// The harm that pauses an arm.
    pub guardrails: Vec<Guardrail>,
}

fn state_or_running<S: Serializer>(state: &Option<State>, out: S) -> Result<S::Ok, S::Error> {
    state.unwrap_or(State::Running).serialize(out)
}

impl Experiment {
    /// With every default. The control is the arm called `control`, or else the first.
    pub(crate) fn new(name: &str, arms: Vec<Arm>, cohorts: Vec<Cohort>) -> Self {
        let named = arms
            .iter()
            .find(|arm| arm.name.eq_ignore_ascii_case("control"));
        Self {
            name: name.to_owned(),
            description: String::new(),
            state: None,
            phase: 1,
            seed: name.to_owned(),
            unit: Unit::Player,
            assigned_by: AssignedBy::Hash,
            coverage: 1.0,
            states_coverage: false,
            layer: None,
            tick: None,
            quantum: None,
            control: named
                .or(arms.first())
                .map(|arm| arm.name.clone())
                .unwrap_or_default(),
            metric: Metric::Cost,
            price: 500.0,
            min_effect: 0.05,
            min_units: 30,
            arms,
            cohorts,
            guardrails: vec![Guardrail {
                metric: Metric::Starved,
                max_increase: 0.05,
            }],
        }
    }

    /// Whether it enrols players.
    pub fn state(&self) -> State {
        self.state.unwrap_or(State::Running)
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.state() == State::Stopped
    }

    /// The tick that the experiment is for: [`tick`](Self::tick), or else the quantum.
    pub fn tick_or_quantum(&self) -> Option<Micros> {
        self.tick.or(self.quantum)
    }

    /// Whether a server with this timing has the tick and the quantum that the experiment is for.
    pub fn runs_at(&self, timing: &Timing) -> bool {
        self.quantum.is_none_or(|quantum| quantum == timing.quantum)
            && self
                .tick_or_quantum()
                .is_none_or(|tick| tick == timing.tick)
    }

    /// Each arm's share of the enrolled units.
    pub fn weights(&self) -> Vec<f64> {
        let equal = 1.0 / self.arms.len() as f64;
        let weights = self.arms.iter().map(|arm| arm.weight.unwrap_or(equal));
        weights.collect()
    }

    /// The arm called `name`.
    pub fn arm(&self, name: &str) -> Option<&Arm> {
        self.arms.iter().find(|arm| arm.name == name)
    }

    /// Whether every arm sets the same things, so that any difference found is a false one.
    pub fn is_a_a(&self) -> bool {
        self.arms.windows(2).all(|w| w[0].settings == w[1].settings)
    }

    /// A setting that both experiments decide, and so cannot decide for the same player.
    pub(crate) fn shared_setting(&self, other: &Self) -> Option<&'static str> {
        let keys = |e: &Self| -> Vec<&'static str> {
            let pairs = e.arms.iter().flat_map(|arm| arm.settings.pairs());
            pairs.map(|(key, _)| key).collect()
        };
        let theirs = keys(other);
        keys(self).into_iter().find(|key| theirs.contains(key))
    }
}

/// A part of a layer. Experiments in one layer never share a unit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Layer {
    /// The layer's name.
    pub name: String,
    /// From the first number up to, but without, the second; both within 0 and 1.
    pub range: (f64, f64),
}

/// One treatment.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Arm {
    /// Its name in rows and reports.
    pub name: String,
    /// Its share of the enrolled units. Either every arm states one, or they share equally.
    pub weight: Option<f64>,
    /// What it sets.
    #[serde(flatten)]
    pub settings: Settings,
    /// The cohorts in which its players get the default instead.
    pub paused_in: Vec<String>,
    /// Testers who always get this arm, and are left out of the analysis.
    #[serde(skip)]
    pub forced: Vec<String>,
}

/// A group of players that gets a verdict of its own.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cohort {
    /// Its name in rows and reports.
    pub name: String,
    /// Who is in it.
    #[serde(flatten)]
    pub target: Target,
}

/// Pauses an arm once it is shown to raise a metric over the control's by more than a limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Guardrail {
    /// The metric to watch.
    pub metric: Metric,
    /// The tolerated increase, in milliseconds or as a share, like the metric.
    pub max_increase: f64,
}
