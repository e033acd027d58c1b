//! The lab's settings and results: their JSON, plots, storage and comparison; and frame pacing on captures.

pub mod baseline;
mod files;
pub mod pace;
mod plot;
mod settings;
#[cfg(unix)]
mod store;

use std::collections::BTreeMap;

pub use files::Files;
pub use plot::plot;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
pub use settings::Settings;
use slackline_game::lab::{LabError, Measure, Setup, Test};
#[cfg(unix)]
pub use store::{Stored, store};

/// One test under one policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    /// The test's name.
    pub test: String,
    /// The command clock's policy.
    pub policy: String,
    /// The version that was measured.
    pub build: String,
    /// Each measure's mean under its name, for scripts.
    #[serde(flatten, skip_deserializing)]
    means: BTreeMap<String, Option<f64>>,
    /// The [`Settings`], as a map so that a baseline from any version reads.
    pub settings: Map<String, Value>,
    /// What was measured.
    pub measures: Vec<Measure>,
}

impl TestResult {
    /// Runs the test on the `setup` that was made from `settings`.
    ///
    /// # Errors
    /// If the lab refuses the setup.
    pub fn measure(
        test: Test,
        setup: &Setup,
        settings: &Settings,
        build: &str,
    ) -> Result<Self, LabError> {
        let measures = slackline_game::lab::run(test, setup)?;
        let mean = |measure: &Measure| (measure.name.clone(), measure.mean);
        Ok(Self {
            test: test.name().into(),
            policy: setup.policies.command.to_string(),
            build: build.into(),
            means: measures.iter().map(mean).collect(),
            settings: serde_json::from_value(json!(settings)).expect("an object"),
            measures,
        })
    }

    /// The build and every setting, in a few lines.
    pub fn caption(&self) -> Vec<String> {
        let setting = |(name, value): (&String, &Value)| match value {
            Value::Null => None,
            Value::String(text) => Some(format!("{name}={text}")),
            _ => Some(format!("{name}={value}")),
        };
        let mut words = vec![format!("build={}", self.build)];
        words.extend(self.settings.iter().filter_map(setting));
        words.chunks(5).map(|line| line.join("  ")).collect()
    }

    /// Its test and its policy, in words.
    pub fn title(&self) -> String {
        format!("{} under {}", self.test, self.policy)
    }

    fn find(&self, name: &str) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.name == name)
    }
}
