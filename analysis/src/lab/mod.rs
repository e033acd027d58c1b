//! The lab's results: their JSON, plots, storage and comparison; and frame pacing on captures.

pub mod baseline;
pub mod pace;
mod plot;

use std::collections::BTreeMap;

pub use plot::plot;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use slackline_game::lab::{LabError, Measure, Setup, Test};
use slackline_throttle::Micros;
use sqlx::{PgPool, types::Json};

/// The names that a result carries besides its setup.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The version that was measured.
    pub build: String,
    /// The name of the trace, if there is one.
    pub trace: Option<String>,
    /// The name of the capture of frames, if there is one.
    pub frames: Option<String>,
}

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
    /// Everything else that decides the result.
    pub settings: Map<String, Value>,
    /// What was measured.
    pub measures: Vec<Measure>,
}

impl TestResult {
    /// Runs the test.
    ///
    /// # Errors
    /// If the lab refuses the setup.
    pub fn measure(test: Test, setup: &Setup, origin: &Origin) -> Result<Self, LabError> {
        let measures = slackline_game::lab::run(test, setup)?;
        let mean = |measure: &Measure| (measure.name.clone(), measure.mean);
        Ok(Self {
            test: test.name().into(),
            policy: setup.policies.command.to_string(),
            build: origin.build.clone(),
            means: measures.iter().map(mean).collect(),
            settings: serde_json::from_value(settings(setup, origin)).expect("an object"),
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

fn settings(setup: &Setup, origin: &Origin) -> Value {
    let (server, policies) = (&setup.server, &setup.policies);
    let rate = |span: Micros| (1e5 / span.ms()).round() / 100.0;
    json!({
        "simulated": true,
        "up_ms": setup.link.up.base.ms(),
        "down_ms": setup.link.down.base.ms(),
        "trace": origin.trace,
        "burst_ms": setup.link.up.burst.ms(),
        "opponent_ping_ms": setup.opponent_ping.map(Micros::ms),
        "quantum_ms": server.timing.quantum.ms(),
        "tick_rate": rate(server.timing.tick),
        "snapshot_rate": rate(server.timing.tick * server.snapshot_ticks.into()),
        "max_rewind_ms": server.max_rewind.ms(),
        "stance_rewind": server.rewind_stance,
        "extrapolation": server.show_extrapolation,
        "world_policy": policies.world.to_string(),
        "pacing": if policies.deadline_pacing { "deadline" } else { "frame" },
        "fps": setup.frames.is_none().then_some(setup.fps),
        "frames": origin.frames,
        "frame_pacing": setup.frame_pacing,
        "head_lead_left_ms": setup.head_lead[0].ms(),
        "head_lead_right_ms": setup.head_lead[1].ms(),
        "seed": setup.seed,
        "repeats": setup.repeats,
    })
}

/// Adds all the results to `lab_results`, or none.
///
/// # Errors
/// If the database fails.
pub async fn store(pool: &PgPool, label: &str, results: &[TestResult]) -> Result<(), sqlx::Error> {
    let mut transaction = pool.begin().await?;
    for result in results {
        sqlx::query(
            "INSERT INTO lab_results (label, test, policy, build, settings, measures)
             VALUES ($1, $2, $3, $4, $5, $6)",
        )
        .bind(label)
        .bind(&result.test)
        .bind(&result.policy)
        .bind(&result.build)
        .bind(Json(&result.settings))
        .bind(Json(&result.measures))
        .execute(&mut *transaction)
        .await?;
    }
    transaction.commit().await
}
