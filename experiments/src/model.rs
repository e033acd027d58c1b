//! What an experiment file describes.

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::SerializeMap};
use slackline_throttle::{Micros, Timing};

use crate::{AssignedBy, Error, Metric, Outcome, Settings, State, Target, Unit};

/// How many experiments may be running or paused at once, and so how many a player can be in.
pub const MAX_LIVE: usize = 8;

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
        let mut defaults = self.cohort_defaults.iter();
        let default = defaults.find(|d| d.name == cohort && d.is_promoted_from(experiment))?;
        Some(&default.promoted.as_ref()?.arm)
    }

    /// Whether the kill switch is on.
    pub fn killed(&self) -> bool {
        self.killed
    }

    /// Whether an operator has switched recording on for the player with this pseudonym.
    pub fn records(&self, pseudonym: &str) -> bool {
        self.recorded.iter().any(|player| player == pseudonym)
    }

    /// The same by real id, in a configuration whose players are [hidden](crate::hidden).
    pub fn records_id(&self, id: &str) -> bool {
        crate::hidden::has_hidden(&self.recorded, id)
    }

    /// Only the defaults and the promotions, so that nobody is enrolled.
    pub fn defaults_only(&self) -> Self {
        Self {
            default: self.default.clone(),
            cohort_defaults: self.cohort_defaults.clone(),
            ..Self::default()
        }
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
        let mut cohort_defaults = self.cohort_defaults.clone();
        cohort_defaults.retain(|default| default.is_promoted_from(name));
        Self {
            experiments: Vec::from_iter(self.experiment(name).cloned()),
            cohort_defaults,
            ..Self::default()
        }
    }

    /// Renumbers the phase of the experiment called `name`, within 1 and a billion.
    pub fn set_phase(&mut self, name: &str, phase: u32) {
        let named = self.experiments.iter_mut().filter(|e| e.name == name);
        named.for_each(|experiment| experiment.phase = phase.clamp(1, 1_000_000_000));
    }
}

/// The default of one cohort, written in a file or made by a promotion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CohortDefault {
    /// The cohort's name.
    pub name: String,
    /// Who is in it.
    #[serde(flatten)]
    pub target: Target,
    /// Who is not: the cohorts that came before it in its experiment.
    #[serde(default)]
    pub except: Vec<Target>,
    /// What they get.
    #[serde(flatten)]
    pub settings: Settings,
    /// Where it was promoted from.
    pub promoted: Option<Origin>,
}

impl CohortDefault {
    pub(crate) fn is_promoted_from(&self, experiment: &str) -> bool {
        matches!(&self.promoted, Some(origin) if origin.experiment == experiment)
    }
}

/// The arm that a promotion came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The experiment's name.
    pub experiment: String,
    /// The arm's name.
    pub arm: String,
}

/// One experiment in its current phase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Experiment {
    /// Its name in rows, reports and commands.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// `None` if the file leaves it out, so that applying it again does not undo a pause or a stop.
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
    /// False if the file leaves the coverage out, so that applying it again does not undo a ramp.
    #[serde(skip)]
    pub(crate) states_coverage: bool,
    /// Its part of an exclusive layer.
    pub layer: Option<Layer>,
    /// The time between server ticks that the experiment is for. `None` means the quantum.
    #[serde(serialize_with = "to_ms", deserialize_with = "from_ms")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tick: Option<Micros>,
    /// The length of one command that the experiment is for. `None` accepts any server's.
    #[serde(serialize_with = "to_ms", deserialize_with = "from_ms")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantum: Option<Micros>,
    /// The arm that the others are compared with.
    pub control: String,
    /// The metric that the verdict rests on.
    #[serde(skip_deserializing)]
    pub metric: Metric,
    /// Milliseconds of buffering that a starved command is worth, for the cost.
    pub price: f64,
    /// A lower price for the starved commands that are only extrapolated. `None` is `price`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extrapolation_price: Option<f64>,
    /// The smallest relative change in the metric that is worth finding.
    pub min_effect: f64,
    /// Units that an arm and the control each need in a cohort before a verdict or a guardrail.
    pub min_units: u32,
    /// The arms, in the order of their bucket ranges.
    #[serde(alias = "arm")]
    pub arms: Vec<Arm>,
    /// At least one. A player belongs to the first that holds them.
    #[serde(alias = "cohort")]
    pub cohorts: Vec<Cohort>,
    /// The limits past which an arm is paused.
    #[serde(skip_deserializing)]
    pub guardrails: Vec<Guardrail>,
    /// The studio's own metrics.
    #[serde(alias = "outcome")]
    pub outcomes: Vec<Outcome>,
}

fn state_or_running<S: Serializer>(state: &Option<State>, out: S) -> Result<S::Ok, S::Error> {
    state.unwrap_or(State::Running).serialize(out)
}

fn to_ms<S: Serializer>(length: &Option<Micros>, out: S) -> Result<S::Ok, S::Error> {
    length.map(Micros::ms).serialize(out)
}

fn from_ms<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Micros>, D::Error> {
    Ok(Option::deserialize(input)?.map(Micros::from_ms))
}

/// What a file gets for the keys that it leaves out.
impl Default for Experiment {
    fn default() -> Self {
        Self {
            name: String::new(),
            description: String::new(),
            state: None,
            phase: 1,
            seed: String::new(),
            unit: Unit::Player,
            assigned_by: AssignedBy::Hash,
            coverage: 1.0,
            states_coverage: false,
            layer: None,
            tick: None,
            quantum: None,
            control: String::new(),
            metric: Metric::Cost,
            price: 500.0,
            extrapolation_price: None,
            min_effect: 0.05,
            min_units: 30,
            arms: Vec::new(),
            cohorts: vec![Cohort::of_everyone("all")],
            guardrails: Vec::from(
                [Metric::Starved, Metric::SilentEnds].map(|metric| Guardrail {
                    metric,
                    limit: 0.05,
                }),
            ),
            outcomes: Vec::new(),
        }
    }
}

impl Experiment {
    /// The price of an extrapolated command, and that of a predicted one.
    pub fn prices(&self) -> [f64; 2] {
        [self.extrapolation_price.unwrap_or(self.price), self.price]
    }

    /// The built-in metrics, and then those of its outcomes.
    pub fn metrics(&self) -> impl Iterator<Item = Metric> {
        let own = self.outcomes.iter().map(Outcome::metric);
        Metric::BUILT_IN.iter().copied().chain(own)
    }

    /// The place in [`outcomes`](Self::outcomes) of the one that `metric` stands for.
    pub fn outcome_index(&self, metric: Metric) -> Option<usize> {
        self.outcomes.iter().position(|it| it.metric() == metric)
    }

    /// The arm called `control`, or else the first.
    pub(crate) fn default_control(arms: &[Arm]) -> String {
        let names = || arms.iter().map(|arm| &arm.name);
        let named = names().find(|name| name.eq_ignore_ascii_case("control"));
        named.or(names().next()).cloned().unwrap_or_default()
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

    /// Says why it does not [run at](Self::runs_at) `timing`, in words that follow its name.
    pub fn rates_mismatch(&self, timing: &Timing) -> String {
        let quantum = self.quantum.unwrap_or(timing.quantum).ms();
        let tick = self.tick_or_quantum().unwrap_or(timing.tick).ms();
        format!(
            "is for a quantum of {quantum} ms and a tick of {tick} ms, and the server has {} and {}; \
             start it with --quantum {quantum} --tick {tick}, or change the experiment",
            timing.quantum.ms(),
            timing.tick.ms()
        )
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

    pub(crate) fn arm_names(&self) -> Vec<&str> {
        self.arms.iter().map(|arm| arm.name.as_str()).collect()
    }

    /// The cohorts' names, in order.
    pub fn cohort_names(&self) -> Vec<&str> {
        self.cohorts.iter().map(|it| it.name.as_str()).collect()
    }

    pub(crate) fn arms_that_set(&self, key: &str) -> usize {
        let values = self.arms.iter().filter_map(|arm| arm.settings.get(key));
        values.count()
    }

    /// A setting that both experiments decide, and so cannot decide for the same player.
    pub(crate) fn shared_setting(&self, other: &Self) -> Option<&'static str> {
        let shared = |key: &&str| self.arms_that_set(key) > 0 && other.arms_that_set(key) > 0;
        Settings::KEYS.iter().copied().find(shared)
    }

    /// Its dotted path in errors and diffs.
    pub(crate) fn place(&self) -> String {
        format!("experiment.{}", self.name)
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::new(self.place(), message)
    }

    pub(crate) fn error_at(&self, key: &str, message: impl Into<String>) -> Error {
        Error::new(format!("{}.{key}", self.place()), message)
    }
}

/// A part of a layer. Experiments in one layer never share a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// The layer's name.
    pub name: String,
    /// A half-open range within 0 and 1.
    pub range: (f64, f64),
}

/// One treatment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    /// Its name in rows and reports.
    pub name: String,
    /// Its share of the enrolled units. Either every arm states one, or they share equally.
    pub weight: Option<f64>,
    /// What it sets.
    #[serde(flatten)]
    pub settings: Settings,
    /// The cohorts in which its players get the default instead.
    #[serde(default)]
    pub paused_in: Vec<String>,
    /// Testers who always get this arm, and are left out of the analysis.
    #[serde(default, skip_serializing)]
    pub forced: Vec<String>,
}

/// A group of players that gets a verdict of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cohort {
    /// Its name in rows and reports.
    pub name: String,
    /// Who is in it.
    #[serde(flatten)]
    pub target: Target,
}

impl Cohort {
    pub(crate) fn of_everyone(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            target: Target::default(),
        }
    }
}

/// Pauses an arm once it is shown to be worse than the control in a metric by more than a limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guardrail {
    /// The metric to watch.
    pub metric: Metric,
    /// The tolerated [worsening](Metric::worsening), in the metric's own unit. Files and JSON call
    /// it `max_increase`, or `max_decrease` if higher is better.
    pub limit: f64,
}

impl Serialize for Guardrail {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(Some(2))?;
        map.serialize_entry("metric", &self.metric)?;
        map.serialize_entry(self.metric.better().limit_key(), &self.limit)?;
        map.end()
    }
}
