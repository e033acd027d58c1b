//! The errors of everything that uses the database.

use std::{io, path::PathBuf};

use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use slackline_fleet as fleet;
use slackline_http::Problem;
use sqlx::migrate::MigrateError;

pub(crate) const OLDEST_POSTGRES: u32 = 15;

/// Any failure of this crate. No message holds a password or a token.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum Error {
    /// The request is at fault; the text names the value, the place and the fix.
    #[error("{0}")]
    Invalid(String),
    /// A change to the experiments was meant for a version that is no longer the newest.
    #[error("the configuration is at version {found}, not {expected}; check the change again")]
    Stale { expected: i64, found: i64 },
    /// The database does not answer. Trying again may help.
    #[error(
        "cannot connect to {address} ({}); check that it is running",
        text(cause)
    )]
    Unreachable { address: String, cause: sqlx::Error },
    /// The database refused the user, the password or the name, or we refused its certificate.
    #[error(
        "cannot connect to {address} ({}); check the database URL",
        text(cause)
    )]
    Refused { address: String, cause: sqlx::Error },
    #[error("this is Postgres {0}; Slackline needs {OLDEST_POSTGRES} or later")]
    OldPostgres(u32),
    /// The database's schema is not one that this version can use.
    #[error("{}", explain(.0))]
    Schema(MigrateError),
    /// This build cannot read what is stored, as when a newer one wrote it.
    #[error("the stored experiments cannot be read ({0}); upgrade Slackline")]
    UnreadableExperiments(slackline_experiments::Error),
    #[error("cannot read the recording of {0}: {1}")]
    UnreadableRecording(DateTime<Utc>, io::Error),
    #[error(
        "Postgres will not run as root, and this system has no user `postgres` or `nobody`; run \
         as another user, or give --database-url"
    )]
    NoAccount,
    #[error("the private database needs {need}; {fix}")]
    NoPostgres { need: String, fix: String },
    /// The private database could not be started or stopped. With the problem come its log's path
    /// and last lines.
    #[error("the private database failed: {0}. {path} ends:\n  {2}", path = .1.display())]
    Private(&'static str, PathBuf, String),
    /// A file, a folder or the pipeline failed.
    #[error(transparent)]
    Fleet(#[from] fleet::Error),
    /// A statement failed.
    #[error("{}{}", text(.0), advice(.0))]
    Sql(sqlx::Error),
}

impl Error {
    pub(crate) fn invalid(problem: impl ToString) -> Self {
        Self::Invalid(problem.to_string())
    }

    /// Whether the caller can fix this by asking differently.
    pub fn is_bad_input(&self) -> bool {
        use fleet::Error::Invalid;
        matches!(
            self,
            Self::Invalid(_) | Self::Stale { .. } | Self::Fleet(Invalid(_))
        )
    }

    /// Whether the database's role lacks a right.
    pub fn is_forbidden(&self) -> bool {
        self.has_code(&["42501"])
    }

    /// Whether Postgres gave a SQLSTATE that starts with one of `prefixes`.
    pub(crate) fn has_code(&self, prefixes: &[&str]) -> bool {
        matches!(self, Self::Sql(error) if has_code(error, prefixes))
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Stale { .. } => Self::new(StatusCode::CONFLICT, error),
            _ if error.is_bad_input() => Self::bad_input(error),
            _ => Self::failed(error),
        }
    }
}

pub(crate) fn has_code(error: &sqlx::Error, prefixes: &[&str]) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| prefixes.iter().any(|prefix| code.starts_with(prefix)))
}

fn text(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => format!("Postgres says: {}", error.message()),
        sqlx::Error::PoolTimedOut => "the database is down, or too busy to answer".into(),
        other => other.to_string(),
    }
}

fn advice(error: &sqlx::Error) -> &'static str {
    // A missing right, and a read-only session.
    if !has_code(error, &["42501", "25006"]) {
        return "";
    }
    "; a read-only role can query the views, list experiments and read their history and reports, \
     and the rest needs the owner's database URL"
}

fn explain(error: &MigrateError) -> String {
    match error {
        MigrateError::VersionMissing(version) => format!(
            "the database is newer than this Slackline, which does not know version {version} of \
             the schema; upgrade Slackline"
        ),
        MigrateError::VersionMismatch(version) => format!(
            "migration {version} in this database is not Slackline's; give Slackline a database \
             or a data folder of its own"
        ),
        MigrateError::Execute(error) => format!(
            "cannot set up the schema ({}); run `slackline database migrate` as the owner of a \
             database that only Slackline uses",
            text(error)
        ),
        other => format!("cannot set up the schema: {other}"),
    }
}
