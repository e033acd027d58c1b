//! The errors of everything that uses the database.

use slackline_fleet as fleet;

/// Any failure of this crate. No message holds a password or a token.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum Error {
    /// The request is at fault; the text names the value, the place and the fix.
    #[error("{0}")]
    Invalid(String),
    /// The database does not answer. Trying again may help.
    #[error(
        "cannot connect to {address} ({}); check that it is running",
        describe(cause)
    )]
    Unreachable { address: String, cause: sqlx::Error },
    /// The database answered, and refused the user, the password or the name; or we its certificate.
    #[error(
        "cannot connect to {address} ({}); check the database URL",
        describe(cause)
    )]
    Refused { address: String, cause: sqlx::Error },
    /// The database's schema is not one that this version can use.
    #[error("{0}")]
    Schema(String),
    /// The private database could not be started.
    #[error("{0}")]
    Private(String),
    /// A file, a folder or the pipeline failed.
    #[error(transparent)]
    Fleet(#[from] fleet::Error),
    /// A statement failed.
    #[error("{}", describe(.0))]
    Sql(sqlx::Error),
}

impl Error {
    /// Whether the caller can fix this by asking differently.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::Invalid(_) | Self::Fleet(fleet::Error::Invalid(_))
        )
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

pub(crate) fn describe(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => format!("Postgres says: {}", error.message()),
        sqlx::Error::PoolTimedOut => "the database is down, or too busy to answer".into(),
        other => other.to_string(),
    }
}
