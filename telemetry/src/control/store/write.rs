//! Changes. They take turns, and each one that alters anything becomes a version.

use std::sync::Arc;

use serde::Serialize;
use slackline_experiments::{Change, Config, State};
use sqlx::{PgConnection, Postgres, Transaction};

use super::{Snapshot, Store, newest, recorded::by_pseudonym};
use crate::control::Error;

const MAX_ACTOR_BYTES: usize = 256;
const MAX_REASON_BYTES: usize = 4_096;

/// Who makes a change, why, and on what condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    /// A person's or a program's name.
    pub actor: String,
    /// May be empty.
    pub reason: String,
    /// Refuses the change unless this is still the newest version.
    pub if_version: Option<i64>,
}

impl Author {
    /// With no reason and no condition.
    pub fn new(actor: impl Into<String>) -> Self {
        Self {
            actor: actor.into(),
            reason: String::new(),
            if_version: None,
        }
    }

    /// Adds the reason.
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            ..self
        }
    }

    fn check(&self) -> Result<(), Error> {
        let fits = |text: &str, most| text.len() <= most && !text.contains('\0');
        if self.actor.trim().is_empty() || !fits(&self.actor, MAX_ACTOR_BYTES) {
            return Err(Error::Refused(format!(
                "the actor must be 1 to {MAX_ACTOR_BYTES} bytes of text without NUL"
            )));
        }
        if !fits(&self.reason, MAX_REASON_BYTES) {
            return Err(Error::Refused(format!(
                "the reason must be at most {MAX_REASON_BYTES} bytes of text without NUL"
            )));
        }
        Ok(())
    }
}

/// What a change did, or would do.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    /// The newest version afterwards; after a check, the one that it was made against.
    pub version: i64,
    /// One line for each difference; none if there is none.
    pub changes: Vec<String>,
    /// What the change leaves undone that its author may have meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The resulting configuration.
    #[serde(skip)]
    pub config: Arc<Config>,
}

impl Store {
    /// What [`change`](Self::change) would do, without doing it.
    pub async fn check(&self, changes: &[Change]) -> Result<Outcome, Error> {
        let mut connection = self.pool.acquire().await?;
        let before = newest(&mut *connection).await?;
        foresee(&mut connection, &before, changes).await
    }

    /// Makes all of `changes` as one version, or none of them.
    pub async fn change(&self, changes: &[Change], author: &Author) -> Result<Outcome, Error> {
        let (mut transaction, before) = self.take_turn(author).await?;
        let outcome = write(&mut transaction, &before, changes, author).await?;
        transaction.commit().await?;
        Ok(outcome)
    }

    /// Applies what differs between `file` and the file last applied under `name`, and stops the
    /// experiments that have gone from it. The same file again undoes no ramp, pause or promotion.
    pub async fn apply_named(
        &self,
        name: &str,
        file: &Config,
        author: &Author,
    ) -> Result<Outcome, Error> {
        let (mut transaction, before) = self.take_turn(author).await?;
        let sql = "SELECT config FROM applied_files WHERE name = $1";
        let last: Option<String> = sqlx::query_scalar(sql)
            .bind(name)
            .fetch_optional(&mut *transaction)
            .await?;
        let last = last
            .unwrap_or_default()
            .parse()
            .map_err(Error::Unreadable)?;
        let changes = file.changes_since(&last, &before.config);
        let outcome = write(&mut transaction, &before, &changes, author).await?;
        let sql = "INSERT INTO applied_files VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET config = $2";
        sqlx::query(sql)
            .bind(name)
            .bind(file.to_toml())
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(outcome)
    }

    /// Gives each experiment of `file` a new phase that no server runs, and returns the file so
    /// numbered. Simulated rows stored under it neither mix with live ones nor trip a guardrail.
    pub async fn begin_simulation(&self, file: &Config) -> Result<Config, Error> {
        let (mut transaction, _) = self.take_turn(&Author::new("simulate")).await?;
        let mut numbered = file.clone();
        for experiment in file
            .experiments()
            .iter()
            .filter(|e| e.state() == State::Running)
        {
            let phase = unused_phase(&mut transaction, &experiment.name).await?;
            numbered.set_phase(&experiment.name, phase);
            store_phase(&mut transaction, &numbered, &experiment.name, true).await?;
        }
        transaction.commit().await?;
        Ok(numbered)
    }

    async fn take_turn(
        &self,
        author: &Author,
    ) -> Result<(Transaction<'static, Postgres>, Snapshot), Error> {
        author.check()?;
        let mut transaction = self
            .pool
            .begin_with("BEGIN ISOLATION LEVEL READ COMMITTED")
            .await?;
        // A client that hangs with the lock must not hold up the kill switch for long.
        let lock = "SELECT set_config('idle_in_transaction_session_timeout', '10s', true), \
                    pg_advisory_xact_lock(7553, 10)";
        sqlx::query(lock).execute(&mut *transaction).await?;
        let before = newest(&mut *transaction).await?;
        match author.if_version {
            Some(expected) if expected != before.version => Err(Error::Stale {
                expected,
                found: before.version,
            }),
            _ => Ok((transaction, before)),
        }
    }
}

async fn foresee(
    connection: &mut PgConnection,
    before: &Snapshot,
    changes: &[Change],
) -> Result<Outcome, Error> {
    let mut pseudonymous = Vec::new();
    for change in changes {
        pseudonymous.push(by_pseudonym(connection, &before.config, change).await?);
    }
    let next = before.config.changed_by_all(&pseudonymous)?;
    let mut config = next.clone();
    for experiment in next.experiments() {
        let name = &experiment.name;
        // A simulation, or an old experiment of the same name, may have had the number.
        if before
            .config
            .experiment(name)
            .is_none_or(|old| old.phase != experiment.phase)
        {
            config.set_phase(
                name,
                experiment.phase.max(unused_phase(connection, name).await?),
            );
        }
    }
    Ok(Outcome {
        version: before.version,
        changes: before.config.diff(&config),
        note: changes
            .iter()
            .find_map(|change| still_paused(&config, change)),
        config: Arc::new(config),
    })
}

/// Resuming an experiment leaves its arms as they are, since a guardrail may have paused them.
fn still_paused(config: &Config, change: &Change) -> Option<String> {
    let Change::Resume {
        experiment,
        arm: None,
        ..
    } = change
    else {
        return None;
    };
    let arms = config.experiment(experiment)?.arms.iter();
    let paused: Vec<_> = arms
        .filter(|arm| !arm.paused_in.is_empty())
        .map(|arm| format!("arm {} in {}", arm.name, arm.paused_in.join(", ")))
        .collect();
    (!paused.is_empty()).then(|| {
        format!(
            "Still paused: {}. To resume an arm, name it with --arm, or with \"arm\" in the API.",
            paused.join("; ")
        )
    })
}

async fn unused_phase(connection: &mut PgConnection, experiment: &str) -> Result<u32, Error> {
    let sql = "SELECT coalesce(max(phase), 0) + 1 FROM stored_phases WHERE experiment = $1";
    let phase: i32 = sqlx::query_scalar(sql)
        .bind(experiment)
        .fetch_one(connection)
        .await?;
    Ok(phase.unsigned_abs())
}

async fn write(
    connection: &mut PgConnection,
    before: &Snapshot,
    changes: &[Change],
    author: &Author,
) -> Result<Outcome, Error> {
    let mut outcome = foresee(connection, before, changes).await?;
    if outcome.changes.is_empty() {
        return Ok(outcome);
    }
    outcome.version += 1;
    let (old, new) = (&before.config, &outcome.config);
    let mut touched = Vec::new();
    for experiment in new.experiments() {
        let name = experiment.name.as_str();
        let differs = old.only(name) != new.only(name);
        if differs {
            store_phase(connection, new, name, false).await?;
        }
        if differs || (old.killed() != new.killed() && experiment.state() != State::Stopped) {
            touched.push(name);
        }
    }
    sqlx::query(
        "INSERT INTO stored_versions \
         (version, actor, action, reason, changes, experiments, config, config_without_testers) \
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
    )
    .bind(outcome.version)
    .bind(&author.actor)
    .bind(changes.last().map_or("", Change::action))
    .bind(&author.reason)
    .bind(&outcome.changes)
    .bind(touched)
    .bind(new.to_toml())
    .bind(new.without_testers().to_toml())
    .execute(connection)
    .await?;
    Ok(outcome)
}

async fn store_phase(
    connection: &mut PgConnection,
    config: &Config,
    name: &str,
    simulation: bool,
) -> Result<(), Error> {
    let Some(experiment) = config.experiment(name) else {
        return Ok(());
    };
    sqlx::query(
        "WITH ended AS (
             UPDATE stored_phases SET ended_at = clock_timestamp()
             WHERE experiment = $1 AND phase <> $2 AND ended_at IS NULL AND NOT $3)
         INSERT INTO stored_phases AS old (experiment, phase, simulation, definition, ended_at)
         VALUES ($1, $2, $3, $4, CASE WHEN $5 THEN clock_timestamp() END)
         ON CONFLICT (experiment, phase) DO UPDATE
         SET definition = $4, ended_at = coalesce(old.ended_at, excluded.ended_at)",
    )
    .bind(name)
    .bind(experiment.phase as i32)
    .bind(simulation)
    .bind(config.only(name).without_testers().to_toml())
    .bind(simulation || experiment.state() == State::Stopped)
    .execute(connection)
    .await?;
    Ok(())
}
