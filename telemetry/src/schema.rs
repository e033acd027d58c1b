//! Brings a database's schema up to this version's.

use sqlx::{
    PgConnection, SqlStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use crate::error::{Error, OLDEST_POSTGRES, has_code};

// This crate's `migrations` is a link to the workspace's, which `cargo package` follows.
macro_rules! migrations {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../migrations/", $name, ".sql")))),*]
    };
}

/// In order, from version 1. A released migration never changes.
#[rustfmt::skip]
const MIGRATIONS: &[(&str, &str)] = migrations![
    "0001_telemetry",
    "0002_experiments",
    "0003_lab",
    "0004_restorable_dumps",
    "0005_prediction_rule",
    "0006_rollups",
    "0007_outcomes",
    "0008_evidence",
    "0009_control",
    "0010_operations",
];

/// Of several servers that call this at once, one migrates and the others wait for it. With
/// nothing to do it only reads, so a read-only role and a standby pass too.
///
/// After an error, close the connection: it may still hold the migration lock.
pub(crate) async fn migrate(connection: &mut PgConnection) -> Result<(), Error> {
    let version = connection.server_version_num().unwrap_or(u32::MAX);
    if let major @ ..OLDEST_POSTGRES = version / 10_000 {
        return Err(Error::OldPostgres(major));
    }
    let migration = |(version, &(name, sql)): (i64, &(&'static str, &'static str))| {
        let sql = SqlStr::from_static(sql);
        Migration::new(version, name.into(), MigrationType::Simple, sql, false)
    };
    let known: Vec<_> = (1..).zip(MIGRATIONS).map(migration).collect();

    let applied = applied(connection).await?;
    if let Some(&(version, _)) = applied.last().filter(|last| last.0 > known.len() as i64) {
        return Err(Error::Schema(MigrateError::VersionMissing(version)));
    }
    let wanted = known.iter().map(|it| (it.version, it.checksum.to_vec()));
    if wanted.eq(applied) {
        return Ok(());
    }
    // `run` does the same, but its future cannot be shown to be `Send`.
    let migrator = Migrator::with_migrations(known);
    match migrator.run_direct(None, connection, false).await {
        Err(MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _)) => {
            // Class 42 is a missing right or a name that is taken; 25006 a read-only session.
            Err(match has_code(&cause, &["42", "25006"]) {
                true => Error::Schema(MigrateError::Execute(cause)),
                false => Error::Sql(cause),
            })
        }
        outcome => outcome.map_err(Error::Schema),
    }
}

async fn applied(connection: &mut PgConnection) -> Result<Vec<(i64, Vec<u8>)>, Error> {
    let exists = sqlx::query_scalar("SELECT to_regclass('_sqlx_migrations') IS NOT NULL");
    if !exists.fetch_one(&mut *connection).await? {
        return Ok(Vec::new());
    }
    let list = sqlx::query_as("SELECT version, checksum FROM _sqlx_migrations ORDER BY version");
    Ok(list.fetch_all(connection).await?)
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
        for ((version, (name, _)), file) in (1..).zip(MIGRATIONS).zip(files) {
            assert_eq!(file.to_str().unwrap(), format!("{name}.sql"));
            assert!(name.starts_with(&format!("{version:04}_")), "{name}");
        }
    }
}
