//! What a request asks the lab to run: a stored result or the defaults, changed by its parameters.

use std::{borrow::Borrow, sync::Arc};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use slackline_analysis::lab::{Files, Settings, Stored};
use slackline_game::lab::{Playback, Setup};
use slackline_http::Problem;
use slackline_replay::{Profile, Trace};
use slackline_throttle::{Micros, PolicySpec};

use crate::query::Params;

const USUAL_POLICY: &str = "fixed:window=400,margin=8";
/// Long enough to see.
const USUAL_DELAY_MS: f64 = 60.0;
/// The settings that no parameter changes: two have no flag either, and two name files.
const FIXED: [&str; 4] = ["simulated", "quantum_ms", "trace", "frames"];
/// By name: whether there is compensation, and whether there is contingency control.
const HELP: [(&str, bool, bool); 3] = [
    ("prediction", true, false),
    ("contingency", true, true),
    ("none", false, false),
];
/// How often the link `bursts` releases the uplink's packets.
const BURST_MS: f64 = 200.0;
/// Generated jitter repeats after this long.
const JITTER_LENGTH: Micros = Micros::millis(60_000);

/// The one of `all` that `key` names; by default the first.
pub(super) fn one_of<T, N: Borrow<str>>(
    params: &Params,
    key: &str,
    all: impl IntoIterator<Item = T>,
    name: impl Fn(&T) -> N,
) -> Result<T, Problem> {
    let mut all: Vec<T> = all.into_iter().collect();
    let names: Vec<_> = all.iter().map(name).collect();
    let expected = format!("one of {}", names.join(", "));
    let index = params.read(key, &expected, |text| {
        names.iter().position(|name| name.borrow() == text)
    })?;
    Ok(all.swap_remove(index.unwrap_or(0)))
}

pub(super) fn link_kinds() -> Vec<&'static str> {
    let generated = Profile::ALL.iter().map(|profile| profile.name());
    ["steady", "bursts"].into_iter().chain(generated).collect()
}

/// The settings that parameters may change, by their stored names.
fn changeable(settings: &Settings) -> Map<String, Value> {
    let mut all: Map<_, _> = serde_json::from_value(json!(settings)).expect("an object");
    all.retain(|key, _| !FIXED.contains(&key.as_str()));
    all
}

/// A setting's parameter is its name without the unit.
fn parameter(key: &str) -> &str {
    key.trim_end_matches("_ms")
}

/// `settings` with the value of each parameter that names one.
fn changed(mut settings: Settings, params: &Params) -> Result<Settings, Problem> {
    for (key, usual) in changeable(&Settings::default()) {
        let expected = match usual {
            Value::Bool(_) => "true or false",
            _ if usual.is_u64() => "a whole number",
            _ => "a number",
        };
        let read = |text: &str| {
            let mut all = json!(settings);
            all[&key] = match usual {
                Value::String(_) => json!(text),
                // Rust reads more spellings of a number than JSON does, such as `.5`.
                _ => (text.parse::<Value>().ok()).or_else(|| {
                    serde_json::Number::from_f64(text.parse().ok()?).map(Value::Number)
                })?,
            };
            Settings::deserialize(all).ok()
        };
        settings = params
            .read(parameter(&key), expected, read)?
            .unwrap_or(settings);
    }
    Ok(settings)
}

/// The jitter and loss of a generated link, without its floor.
fn jitter(profile: Profile, seed: u64) -> Option<Arc<Trace>> {
    let trace = profile.generate(seed, JITTER_LENGTH);
    let above_floor = |delay: Micros| delay - trace.floor();
    let rows = trace.rows().map(|(sent, it)| (sent, it.map(above_floor)));
    Trace::from_rows(rows).ok().map(Arc::new)
}

/// What runs where a request says nothing else.
pub(super) struct Base {
    scene: String,
    policy: String,
    settings: Settings,
    stored: Option<Stored>,
}

impl Base {
    pub fn usual() -> Self {
        Self {
            scene: Playback::names().swap_remove(0),
            policy: USUAL_POLICY.into(),
            settings: Settings {
                up_ms: USUAL_DELAY_MS,
                down_ms: USUAL_DELAY_MS,
                ..Settings::default()
            },
            stored: None,
        }
    }

    pub fn of(stored: Stored) -> Result<Self, Problem> {
        Ok(Self {
            scene: format!("test:{}", stored.test),
            policy: stored.policy.clone(),
            settings: stored.settings().map_err(Problem::bad_input)?,
            stored: Some(stored),
        })
    }

    /// Each parameter's value, as the text that a form shows.
    pub fn parameters(&self) -> Map<String, Value> {
        let text = |value: Value| match value {
            Value::Null => String::new(),
            Value::String(text) => text,
            _ => value.to_string().trim_end_matches(".0").into(),
        };
        let mut all = changeable(&self.settings);
        all.insert("scene".into(), json!(self.scene));
        all.insert("policy".into(), json!(self.policy));
        let entry =
            |(key, value): (String, Value)| (parameter(&key).to_owned(), json!(text(value)));
        all.into_iter().map(entry).collect()
    }

    /// The names of its captures.
    pub fn file_names(&self) -> Value {
        json!({ "trace": self.settings.trace, "frames": self.settings.frames })
    }

    pub fn scene(&self, params: &Params) -> Result<String, Problem> {
        if params.text("scene").is_some() {
            return one_of(params, "scene", Playback::names(), String::clone);
        }
        let (scene, test) = (self.scene.clone(), self.scene.trim_start_matches("test:"));
        let why = || Problem::bad_input(format!("the test {test} has no playback; choose a scene"));
        Playback::names()
            .contains(&scene)
            .then_some(scene)
            .ok_or_else(why)
    }

    /// The policy that `key` names.
    fn policy(&self, params: &Params, key: &str) -> Result<PolicySpec, Problem> {
        let text = params.text(key).unwrap_or_else(|| self.policy.clone());
        if let Some(stored) = self
            .stored
            .as_ref()
            .filter(|stored| stored.policy == text.trim())
        {
            return stored.loaded_policy().map_err(Problem::bad_input);
        }
        let policy: PolicySpec =
            (text.trim().parse()).map_err(|cause| Problem::bad_input(format!("{key}: {cause}")))?;
        if policy.missing_model().is_some() {
            return Err(Problem::bad_input(format!(
                "{key}: a page cannot load a model file; store a result with `slackline lab --store`, and watch that"
            )));
        }
        Ok(policy)
    }

    /// The request's setup, under the policy that `key` names.
    pub fn setup(&self, params: &Params, key: &str) -> Result<Setup, Problem> {
        let mut settings = changed(self.settings.clone(), params)?;
        let mut files: Files = self.stored.as_ref().map(Stored::files).unwrap_or_default();
        if settings.fps.is_some() {
            settings.frames = None;
        }
        let kind = one_of(params, "link", link_kinds(), |&kind| kind)?;
        if kind == "bursts" && settings.burst_ms == 0.0 {
            settings.burst_ms = BURST_MS;
        } else if let Ok(profile) = kind.parse::<Profile>() {
            (settings.trace, files.trace) = (Some(kind.into()), jitter(profile, settings.seed));
        }
        let policy = self.policy(params, key)?;
        let mut setup = settings.setup(policy, &files).map_err(Problem::bad_input)?;
        (_, setup.compensation, setup.server.contingency) =
            one_of(params, "help", HELP, |it| it.0)?;
        Ok(setup)
    }

    /// What the stored result measured, if there is one.
    pub fn stored_measures(&self) -> Option<&Value> {
        self.stored.as_ref().map(|stored| &stored.measures)
    }
}
