//! Changes. They take turns, and each one that alters anything becomes a version.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use slackline_experiments::{Change, Config, State};
use slackline_fleet::Snapshot;
use sqlx::{Executor, PgConnection, PgTransaction};

use super::{
    phases, players,
    store::{Store, newest},
};
use crate::Error;

const MAX_ACTOR_BYTES: usize = 256;
const MAX_REASON_BYTES: usize = 4_096;

/// Who makes a change, why, and on what condition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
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
            ..Self::default()
        }
    }

    /// Adds the reason.
    pub fn because(self, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self { reason, ..self }
    }

    /// As the view `operator_versions` has it.
    fn is_operator(&self) -> bool {
        self.actor != "guardrail" && !self.actor.starts_with("server ")
    }

    fn check(&self) -> Result<(), Error> {
        let fits = |text: &str, most| text.len() <= most && !text.contains('\0');
        if self.actor.trim().is_empty() || !fits(&self.actor, MAX_ACTOR_BYTES) {
            return Err(Error::Invalid(format!(
                "the actor must be 1 to {MAX_ACTOR_BYTES} bytes of text without NUL"
            )));
        }
        if !fits(&self.reason, MAX_REASON_BYTES) {
            return Err(Error::Invalid(format!(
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
        preview(&mut connection, &before, changes).await
    }

    /// Makes all of `changes` as one version, or none of them.
    pub async fn change(&self, changes: &[Change], author: &Author) -> Result<Outcome, Error> {
        let (mut transaction, before) = self.lock(author).await?;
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
        let (mut transaction, before) = self.lock(author).await?;
        let sql = "SELECT coalesce(max(config), '') FROM applied_files WHERE name = $1";
        let last = sqlx::query_scalar::<_, String>(sql).bind(name);
        let last = last.fetch_one(&mut *transaction).await?;
        let last = last.parse().map_err(Error::UnreadableExperiments)?;
        let file = players::without_forgotten(&mut transaction, file).await?;
        let changes = file.changes_since(&last, &before.config);
        let outcome = write(&mut transaction, &before, &changes, author).await?;
        let sql = "INSERT INTO applied_files VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET config = $2";
        let remember = sqlx::query(sql).bind(name).bind(file.to_toml());
        transaction.execute(remember).await?;
        transaction.commit().await?;
        Ok(outcome)
    }

    /// Gives each experiment of `file` a new phase that no server runs, and returns the file so
    /// numbered. Simulated rows stored under it neither mix with live ones nor trip a guardrail.
    pub async fn begin_simulation(&self, file: &Config) -> Result<Config, Error> {
        let (mut transaction, _) = self.lock(&Author::new("simulate")).await?;
        let mut numbered = file.clone();
        let experiments = file.experiments().iter();
        for experiment in experiments.filter(|it| it.state() == State::Running) {
            let phase = phases::next(&mut transaction, &experiment.name).await?;
            let phase =
                phases::first_without_rows(&mut transaction, &experiment.name, phase).await?;
            numbered.set_phase(&experiment.name, phase);
            phases::store(&mut transaction, &numbered, &experiment.name, true).await?;
        }
        transaction.commit().await?;
        Ok(numbered)
    }

    /// Waits for the lock on changes, and reads the version that the next one builds on.
    pub(super) async fn lock(
        &self,
        author: &Author,
    ) -> Result<(PgTransaction<'static>, Snapshot), Error> {
        author.check()?;
        let begin = "BEGIN ISOLATION LEVEL READ COMMITTED";
        let mut transaction = self.pool.begin_with(begin).await?;
        // A client that hangs with the lock must not hold up the kill switch for long.
        let lock = "SELECT set_config('idle_in_transaction_session_timeout', '10s', true), \
                    pg_advisory_xact_lock(7553, 10)";
        transaction.execute(lock).await?;
        let before = newest(&mut *transaction).await?;
        match (author.if_version, before.version) {
            (Some(expected), found) if expected != found => Err(Error::Stale { expected, found }),
            _ => Ok((transaction, before)),
        }
    }
}

/// The outcome of `changes`, without storing it.
async fn preview(
    connection: &mut PgConnection,
    before: &Snapshot,
    changes: &[Change],
) -> Result<Outcome, Error> {
    let mut changes = changes.to_vec();
    for change in &mut changes {
        // This keeps real ids out of the list of recorded players, which the read-only role can see.
        if let Change::Record { player, .. } = change
            && !before.config.records(player)
        {
            *player = players::pseudonym(connection, player).await?;
        }
    }
    let next = before.config.changed(&changes);
    let mut config = next.map_err(Error::invalid)?;
    for experiment in config.experiments().to_vec() {
        let (name, phase) = (&experiment.name, experiment.phase);
        if before.config.experiment(name).map(|old| old.phase) == Some(phase) {
            continue;
        }
        // A simulation, or an old experiment of the same name, may have had the number.
        let mut phase = phase.max(phases::next(connection, name).await?);
        // Servers may have run the file before it was applied, and their rows are then its own.
        let is_stated = |change: &Change| {
            matches!(change, Change::Apply(file)
                if file.experiment(name).is_some_and(|e| e.phase == phase))
        };
        if !changes.iter().any(is_stated) {
            phase = phases::first_without_rows(connection, name, phase).await?;
        }
        config.set_phase(name, phase);
    }
    Ok(Outcome {
        version: before.version,
        changes: before.config.diff(&config),
        note: changes.iter().find_map(|it| it.left_undone(&config)),
        config: Arc::new(config),
    })
}

async fn write(
    connection: &mut PgConnection,
    before: &Snapshot,
    changes: &[Change],
    author: &Author,
) -> Result<Outcome, Error> {
    let mut outcome = preview(connection, before, changes).await?;
    players::note_recorded(connection, changes, &outcome.config).await?;
    if author.is_operator() {
        let release = "UPDATE missing_versions SET state = 'released' WHERE state = 'kept'";
        if connection.execute(release).await?.rows_affected() > 0 {
            let line = "~ servers that kept the experiments of another database follow these";
            outcome.changes.push(line.to_owned());
        }
    }
    if !outcome.changes.is_empty() {
        outcome.version += 1;
        let action = changes.last().map_or("", Change::action);
        append(connection, &before.config, &outcome, action, author).await?;
    }
    Ok(outcome)
}

/// Stores `outcome` as the version that follows `old`.
pub(super) async fn append(
    connection: &mut PgConnection,
    old: &Config,
    outcome: &Outcome,
    action: &str,
    author: &Author,
) -> Result<(), Error> {
    let new = &outcome.config;
    let mut touched = Vec::new();
    for experiment in new.experiments() {
        let name = experiment.name.as_str();
        let differs = old.only(name) != new.only(name);
        if differs {
            phases::store(connection, new, name, false).await?;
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
    .bind(action)
    .bind(&author.reason)
    .bind(&outcome.changes)
    .bind(touched)
    .bind(new.to_toml())
    .bind(new.without_testers().to_toml())
    .execute(connection)
    .await?;
    Ok(())
}
