//! What can go wrong, in words that say what to do about it.

use std::io;

use slackline_fleet as fleet;
pub(crate) use slackline_fleet::wire::{At, blocking};

/// Any failure of this crate. No message holds a password or a token.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An address, a token or a limit that cannot work as given.
    #[error("{0}")]
    Invalid(String),
    /// The database or the ingest service does not answer. Trying again may help.
    #[error("{0}")]
    Unreachable(String),
    /// The database or the ingest service answered, and will not have us.
    #[error("{0}")]
    Refused(String),
    /// The database's schema is not one that this version can use.
    #[error("{0}")]
    Schema(String),
    /// The private database could not be started.
    #[error("{0}")]
    Private(String),
    /// A file or folder could not be used.
    #[error("{what}: {cause}")]
    File {
        /// What was tried, and on which path.
        what: String,
        /// The system's answer.
        cause: io::Error,
    },
    /// A statement failed.
    #[error("{}", describe(.0))]
    Sql(sqlx::Error),
}

impl Error {
    /// Whether the user mends this by changing an argument.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Invalid(_))
    }

    /// The SQLSTATE, if Postgres gave one.
    pub(crate) fn code(&self) -> Option<String> {
        let Self::Sql(error) = self else { return None };
        Some(error.as_database_error()?.code()?.into_owned())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<fleet::Error> for Error {
    fn from(error: fleet::Error) -> Self {
        match error {
            fleet::Error::Invalid(text) => Self::Invalid(text),
            fleet::Error::Refused(text) => Self::Refused(text),
            fleet::Error::NewerSpool(text) => Self::Schema(text),
            fleet::Error::File { what, cause } => Self::File { what, cause },
            other => Self::Unreachable(other.to_string()),
        }
    }
}

pub(crate) fn describe(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => format!("Postgres says: {}", error.message()),
        sqlx::Error::PoolTimedOut => "the database is down, or too busy to answer".into(),
        other => other.to_string(),
    }
}
