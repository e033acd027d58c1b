//! Brings a database's schema up to this version's, or checks that it can be used as it is.

use sqlx::{
    Connection, Executor, PgConnection, SqlStr,
    migrate::{Migration, MigrationType},
};

use crate::{
    error::{Error, OLDEST_POSTGRES},
    roles,
};

// This crate's `migrations` is a link to the workspace's, which `cargo package` follows.
macro_rules! migrations {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../migrations/", $name, ".sql")))),*]
    };
}

/// In order, from version 1. A released migration never changes. One that only adds inserts its
/// number into `additive_migrations`, so that older binaries go on.
#[rustfmt::skip]
const MIGRATIONS: &[(&str, &str)] = migrations![
    "0001_telemetry",
    "0002_experiments",
    "0003_lab",
    "0004_restorable_dumps",
    "0005_prediction_rule",
    "0006_rollups",
    "0007_outcomes",
    "0008_control",
    "0009_operations",
    "0010_causes",
];

/// When opening a database may change its schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Migrate {
    /// For a program that only reads.
    Never,
    /// An empty database is set up, but one that a fleet may be using is not upgraded.
    IfEmpty,
    /// For the fleet's own processes.
    Always,
}

/// Takes transaction-level locks, since a pooler may give the session to another client. The first
/// makes other migrators wait, and the others let folding and writers finish what they have begun.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SET LOCAL client_min_messages = error;
    SELECT pg_advisory_xact_lock(7553, 0), pg_advisory_xact_lock(7553, 2), pg_advisory_xact_lock(7553, 3)";

/// Switches to the role that owns the tables, so that it owns the new ones too. The lock timeout is
/// short, because every writer queues behind a migration that waits for a reader.
const SET_UP: &str = "
    SELECT set_config('role', pg_get_userbyid(relowner), true) FROM pg_class
    WHERE oid = to_regclass('_sqlx_migrations') AND pg_get_userbyid(relowner) <> current_user;
    SET LOCAL lock_timeout = '10s';
    CREATE TABLE IF NOT EXISTS _sqlx_migrations (
        version bigint PRIMARY KEY, description text NOT NULL,
        installed_on timestamptz NOT NULL DEFAULT now(), success boolean NOT NULL,
        checksum bytea NOT NULL, execution_time bigint NOT NULL)";
/// Functions store the search path that they were made with, so it must not be `"$user"`.
const NAME_THE_SCHEMA: &str = "SELECT set_config('search_path', coalesce(
    (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('_sqlx_migrations')),
    quote_ident(current_schema)) || ', pg_temp', true)";

/// Of several servers that call this at once, one migrates and the others wait for it. With
/// nothing to do it only reads, so a read-only role and a standby pass too.
pub(crate) async fn prepare(connection: &mut PgConnection, migrate: Migrate) -> Result<(), Error> {
    let version = connection.server_version_num().unwrap_or(u32::MAX);
    if let major @ ..OLDEST_POSTGRES = version / 10_000 {
        return Err(Error::OldPostgres(major));
    }
    let (applied, known) = (applied(connection).await?, MIGRATIONS.len());
    if applied == 0 {
        check_empty(connection).await?;
    }
    match (applied, migrate) {
        _ if applied >= known => Ok(()),
        (0, Migrate::Never) => Err(Error::Schema(
            "Slackline has no tables in this database; check the URL, or set them up with \
             `slackline database migrate`"
                .into(),
        )),
        (1.., Migrate::Never | Migrate::IfEmpty) => Err(Error::Schema(format!(
            "the database's schema is at version {applied}, and this Slackline needs {known}; use the \
             fleet's version of Slackline, or upgrade the database with `slackline database migrate`. \
             Version 0.1.0 cannot store rows after that"
        ))),
        _ => apply(connection).await.map_err(|error| match error {
            // A missing right or a name that is taken, a read-only session, or no schema to use.
            _ if error.has_code(&["42", "25006", "3F"]) => Error::Schema(format!(
                "cannot set up the schema ({}); run `slackline database migrate` as the owner of a \
                 database that only Slackline uses",
                error.cause()
            )),
            _ if error.has_code(&["55P03"]) => Error::Blocked("a table to be migrated".into()),
            other => other,
        }),
    }
}

fn migrations() -> impl Iterator<Item = Migration> {
    (1..).zip(MIGRATIONS).map(|(version, &(name, sql))| {
        let sql = SqlStr::from_static(sql);
        Migration::new(version, name.into(), MigrationType::Simple, sql, false)
    })
}

/// All in one transaction, so that a failure leaves the schema that the running fleet knows.
async fn apply(connection: &mut PgConnection) -> Result<(), Error> {
    let mut transaction = connection.begin_with(BEGIN).await?;
    transaction.execute(NAME_THE_SCHEMA).await?;
    transaction.execute(SET_UP).await?;
    let applied = applied(&mut transaction).await?;
    let earlier = roles::relations(&mut transaction).await?;
    for migration in Vec::from_iter(migrations().skip(applied)) {
        transaction.execute(migration.sql.clone()).await?;
        let record =
            sqlx::query("INSERT INTO _sqlx_migrations VALUES ($1, $2, now(), true, $3, 0)");
        let record = record.bind(migration.version).bind(&*migration.description);
        record
            .bind(&*migration.checksum)
            .execute(&mut *transaction)
            .await?;
    }
    roles::extend_grants(&mut transaction, &earlier).await?;
    Ok(transaction.commit().await?)
}

/// How many migrations the database has had, if this binary can go on from them.
async fn applied(connection: &mut PgConnection) -> Result<usize, Error> {
    let exists = sqlx::query_scalar("SELECT to_regclass('_sqlx_migrations') IS NOT NULL");
    if !exists.fetch_one(&mut *connection).await? {
        return Ok(0);
    }
    let list = sqlx::query_as("SELECT version, checksum FROM _sqlx_migrations ORDER BY version");
    let applied: Vec<(i64, Vec<u8>)> = list.fetch_all(&mut *connection).await?;
    let differs = |(theirs, ours): &(&(i64, Vec<u8>), Migration)| {
        (theirs.0, &theirs.1[..]) != (ours.version, &ours.checksum[..])
    };
    let foreign = applied
        .iter()
        .zip(migrations())
        .find(differs)
        .map(|(it, _)| it.0);
    if let Some(version) = foreign {
        return Err(Error::Schema(format!(
            "migration {version} in this database is not Slackline's; give Slackline a database \
             or a data folder of its own"
        )));
    }
    if applied.len() > MIGRATIONS.len() {
        let breaking = sqlx::query_scalar(
            "SELECT min(version) FROM _sqlx_migrations
             WHERE version > $1 AND version NOT IN (SELECT version FROM additive_migrations)",
        );
        let breaking = breaking.bind(MIGRATIONS.len() as i64).fetch_one(connection);
        if let Some::<i64>(version) = breaking.await? {
            return Err(Error::Schema(format!(
                "the database is newer than this Slackline, which does not know version {version} of \
                 the schema; upgrade Slackline"
            )));
        }
    }
    Ok(applied.len())
}

/// Refuses a database that only looks empty to this role, or that could not hold players' text.
async fn check_empty(connection: &mut PgConnection) -> Result<(), Error> {
    let ask = sqlx::query_as(
        "SELECT current_setting('server_encoding'), quote_ident(current_user), (
             SELECT min(relnamespace::regnamespace::text) FROM pg_class
             WHERE relname = 'pseudonym_key' AND NOT pg_table_is_visible(oid)
                 AND current_setting('search_path') LIKE '%$user%'
                 AND current_schema IS DISTINCT FROM current_user)",
    );
    let (encoding, role, elsewhere): (String, String, Option<String>) =
        ask.fetch_one(connection).await?;
    let problem = match elsewhere {
        Some(schema) => {
            format!(
                "Slackline's tables are in the schema {schema}, which this role does not search; run \
                 `GRANT USAGE ON SCHEMA {schema} TO {role}; ALTER ROLE {role} SET search_path = {schema}`"
            )
        }
        None if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") => format!(
            "the database's encoding is {encoding}, and Slackline needs UTF8; make one with \
             `createdb --encoding UTF8 --locale C --template template0 NAME`"
        ),
        None => return Ok(()),
    };
    Err(Error::Unsuitable(problem))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_in_migrations_is_listed_under_its_number() {
        let files = std::fs::read_dir("migrations").unwrap();
        let mut files: Vec<_> = files.map(|file| file.unwrap().file_name()).collect();
        files.sort();
        assert_eq!(files.len(), MIGRATIONS.len(), "{files:?}");
        for ((version, (name, sql)), file) in (1..).zip(MIGRATIONS).zip(files) {
            assert_eq!(file.to_str().unwrap(), format!("{name}.sql"));
            assert!(name.starts_with(&format!("{version:04}_")), "{name}");
            // Whoever adds a migration must say whether older binaries may go on.
            let adds = format!("INSERT INTO additive_migrations VALUES ({version})");
            let says = sql.contains(&adds) != sql.contains("-- Older binaries cannot go on");
            assert!(version <= 9 || says, "{name}");
        }
    }
}
