//! Results in the table `lab_results`, each with all that is needed to run it again.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use slackline_game::lab::Setup;
use slackline_replay::Trace;
use slackline_throttle::{Micros, PolicySpec};
use sqlx::{PgConnection, PgPool, types::Json};

use super::{Files, Settings, TestResult};
use crate::research::load::LoadError;

/// The column `files`. Times are microseconds.
#[derive(Debug, Default, Serialize, Deserialize)]
struct StoredFiles {
    /// Each packet's send time, and its delay unless it was lost.
    trace: Option<Vec<(i64, Option<i64>)>>,
    frames: Option<Vec<i64>>,
    /// The policy's model file, which is at most 1 MiB.
    model: Option<Vec<u8>>,
}

impl StoredFiles {
    /// Leaves out a capture that is too long, and adds a warning for it.
    fn new(setup: &Setup, warnings: &mut BTreeSet<String>) -> Self {
        let mut fits = |flag: &str, rows: usize| {
            let max = Files::MAX_STORED_ROWS;
            if rows > max {
                warnings.insert(format!(
                    "{flag} has {rows} rows, and at most {max} are stored, so the dashboard \
                     cannot play these results; use a shorter capture for that"
                ));
            }
            rows <= max
        };
        let trace = setup
            .link
            .up
            .trace
            .as_deref()
            .filter(|it| fits("--trace", it.len()));
        let frames = setup
            .frames
            .as_deref()
            .filter(|it| fits("--frames", it.len()));
        let row = |(sent, delay): (Micros, Option<Micros>)| (sent.get(), delay.map(Micros::get));
        Self {
            trace: trace.map(|trace| trace.rows().map(row).collect()),
            frames: frames.map(|frames| frames.iter().map(|frame| frame.get()).collect()),
            model: setup.policies.command.model_file().map(<[u8]>::to_vec),
        }
    }
}

/// Adds all the results, or none. `setups` are those that they were measured on, one for each
/// policy. Returns a warning for each capture that is too long to store.
///
/// # Errors
/// If the database fails.
pub async fn store(
    pool: &PgPool,
    label: &str,
    setups: &[Setup],
    results: &[TestResult],
) -> Result<Vec<String>, sqlx::Error> {
    let (mut transaction, mut warnings) = (pool.begin().await?, BTreeSet::new());
    for result in results {
        let is_own = |setup: &&Setup| setup.policies.command.to_string() == result.policy;
        let files = setups
            .iter()
            .find(is_own)
            .map(|it| StoredFiles::new(it, &mut warnings));
        // As text, since a `Json` parameter is `jsonb`, which takes far more room for numbers.
        let files = files.and_then(|files| serde_json::to_string(&files).ok());
        sqlx::query(
            "INSERT INTO lab_results (label, test, policy, build, settings, measures, files)
             VALUES ($1, $2, $3, $4, $5, $6, $7::json)",
        )
        .bind(label)
        .bind(&result.test)
        .bind(&result.policy)
        .bind(&result.build)
        .bind(Json(&result.settings))
        .bind(Json(&result.measures))
        .bind(files)
        .execute(&mut *transaction)
        .await?;
    }
    transaction.commit().await?;
    Ok(Vec::from_iter(warnings))
}

/// A stored result, read to be run again.
#[derive(Debug)]
pub struct Stored {
    /// The test's name.
    pub test: String,
    /// The command clock's policy.
    pub policy: String,
    /// What it measured when it was stored.
    pub measures: Value,
    settings: Value,
    files: StoredFiles,
}

impl Stored {
    /// The result with this id, if there is one.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn read(connection: &mut PgConnection, id: i64) -> Result<Option<Self>, sqlx::Error> {
        let query = "SELECT test, policy, measures, settings, files FROM lab_results WHERE id = $1";
        let query = sqlx::query_as::<_, (_, _, _, _, Option<Json<StoredFiles>>)>(query);
        let row = query.bind(id).fetch_optional(connection).await?;
        Ok(row.map(|(test, policy, measures, settings, files)| Self {
            test,
            policy,
            measures,
            settings,
            files: files.map(|files| files.0).unwrap_or_default(),
        }))
    }

    /// Its settings.
    ///
    /// # Errors
    /// If it has one that this version does not know.
    pub fn settings(&self) -> Result<Settings, LoadError> {
        Settings::deserialize(&self.settings).map_err(|cause| {
            let place = "this version cannot play the result, so use the one that stored it";
            LoadError::new(place, cause)
        })
    }

    /// The captures that were stored with it.
    pub fn files(&self) -> Files {
        let row = |&(sent, delay): &(i64, Option<i64>)| (Micros::new(sent), delay.map(Micros::new));
        let (trace, frames) = (self.files.trace.as_ref(), self.files.frames.as_ref());
        let trace = trace.and_then(|rows| Trace::from_rows(rows.iter().map(row)).ok());
        Files {
            trace: trace.map(Arc::new),
            frames: frames.map(|frames| frames.iter().copied().map(Micros::new).collect()),
        }
    }

    /// Its policy, with the model that was stored with it.
    ///
    /// # Errors
    /// If this version cannot read either, or the model was not stored.
    pub fn loaded_policy(&self) -> Result<PolicySpec, LoadError> {
        let refused = |cause| LoadError::Policy(self.policy.clone(), cause);
        let policy: PolicySpec = self.policy.parse().map_err(refused)?;
        match (policy.missing_model(), self.files.model.as_deref()) {
            (Some(name), None) => Err(Files::missing(name)),
            (_, model) => policy
                .load_model(|_| Ok(model.unwrap_or_default()))
                .map_err(refused),
        }
    }
}
