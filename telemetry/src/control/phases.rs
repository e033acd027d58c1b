//! Numbers and stores phases. A number never stands for two definitions.

use slackline_experiments::{Config, State};
use sqlx::{Executor, PgConnection};

use crate::Error;

/// The numbers that an experiment skips after a restore. The phases that were lost have those, and
/// their rows may still be on the way.
const SKIPPED_AFTER_RESTORE: i32 = 100;

/// The number after the last stored one, plus [`SKIPPED_AFTER_RESTORE`] after a restore from a dump.
pub(super) async fn next(connection: &mut PgConnection, experiment: &str) -> Result<u32, Error> {
    let sql = "SELECT coalesce(max(phase), 0) + 1 + coalesce((
                   SELECT $2 FROM phase_marks WHERE experiment = $1 AND NOT xmin = written_in), 0)
               FROM stored_phases WHERE experiment = $1";
    let phase = sqlx::query_scalar::<_, i32>(sql).bind(experiment);
    let phase = phase.bind(SKIPPED_AFTER_RESTORE).fetch_one(connection);
    Ok(phase.await?.unsigned_abs())
}

/// The first number from `phase` on that has no rows.
pub(super) async fn first_without_rows(
    connection: &mut PgConnection,
    experiment: &str,
    mut phase: u32,
) -> Result<u32, Error> {
    let sql = "SELECT DISTINCT phase FROM time_totals
               WHERE grain = 'day' AND experiment = $1 AND phase >= $2 ORDER BY phase";
    let used = sqlx::query_scalar::<_, i32>(sql).bind(experiment);
    for used in used.bind(phase as i32).fetch_all(connection).await? {
        phase += u32::from(used.unsigned_abs() == phase);
    }
    Ok(phase)
}

/// Notes that no phase is missing after a restore, so that [`next`] skips no numbers.
pub(super) async fn mark_complete(connection: &mut PgConnection) -> Result<(), Error> {
    let mark = "UPDATE phase_marks SET written_in = DEFAULT";
    Ok(connection.execute(mark).await.map(drop)?)
}

/// Stores the experiment `name` as it stands in `config`. A live phase ends the others.
pub(super) async fn store(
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
             WHERE experiment = $1 AND phase <> $2 AND ended_at IS NULL AND NOT $3
         ), marked AS (
             INSERT INTO phase_marks VALUES ($1)
             ON CONFLICT (experiment) DO UPDATE SET written_in = DEFAULT
             WHERE NOT EXISTS (SELECT FROM stored_phases WHERE experiment = $1 AND phase = $2))
         INSERT INTO stored_phases AS old (experiment, phase, simulation, definition, ended_at)
         VALUES ($1, $2, $3, $4, CASE WHEN $5 THEN clock_timestamp() END)
         ON CONFLICT (experiment, phase) DO UPDATE
         SET definition = $4, ended_at = coalesce(old.ended_at, excluded.ended_at)",
    )
    .bind(name)
    .bind(experiment.phase as i32)
    .bind(simulation)
    .bind(definition(config, name))
    .bind(simulation || experiment.state() == State::Stopped)
    .execute(connection)
    .await?;
    Ok(())
}

/// Stores the phases of a version that this database does not have as ended, so that their rows
/// can be read and their numbers are not used again. Unless the version `is_signed`, an
/// experiment that is stored here is left alone.
pub(super) async fn reserve(
    connection: &mut PgConnection,
    missing: &Config,
    is_signed: bool,
) -> Result<(), Error> {
    let sql = "INSERT INTO stored_phases AS old (experiment, phase, definition, ended_at)
               SELECT $1, $2, $3, clock_timestamp()
               WHERE $4 OR NOT EXISTS (SELECT FROM stored_phases WHERE experiment = $1)
               ON CONFLICT (experiment, phase) DO UPDATE SET definition = $3
               WHERE NOT old.simulation AND old.ended_at IS NOT NULL";
    for e in missing.experiments() {
        let phase = sqlx::query(sql).bind(&e.name).bind(e.phase as i32);
        let phase = phase.bind(definition(missing, &e.name)).bind(is_signed);
        connection.execute(phase).await?;
    }
    Ok(())
}

fn definition(config: &Config, name: &str) -> String {
    config.only(name).without_testers().to_toml()
}
