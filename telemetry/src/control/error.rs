//! Why a change or a query failed.

/// Why a change or a query failed. Nothing was changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is at fault; the text names the place and the fix.
    #[error("{0}")]
    Refused(String),
    /// The change was meant for a version that is no longer the newest.
    #[error("the configuration is at version {found}, not {expected}; check the change again")]
    Stale {
        /// The version that the change was meant for.
        expected: i64,
        /// The newest version.
        found: i64,
    },
    /// This build cannot read what is stored, as when a newer one wrote it.
    #[error("the stored experiments cannot be read ({0}); upgrade Slackline")]
    Unreadable(slackline_experiments::Error),
    /// The database failed.
    #[error("{}", describe(.0))]
    Database(sqlx::Error),
}

fn describe(error: &sqlx::Error) -> String {
    let Some(said) = error.as_database_error() else {
        return format!("the database failed: {error}");
    };
    match said.code().as_deref() {
        // A missing right, and a read-only session.
        Some("42501" | "25006") => format!(
            "this database role may not do that ({}); a read-only role can list experiments and read \
             their history and reports, and the rest needs the owner's database URL",
            said.message()
        ),
        _ => format!("the database failed: {}", said.message()),
    }
}

impl Error {
    /// Whether the caller can mend it by asking differently.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Stale { .. })
    }
}

impl From<slackline_experiments::Error> for Error {
    fn from(cause: slackline_experiments::Error) -> Self {
        Self::Refused(cause.to_string())
    }
}

impl From<sqlx::Error> for Error {
    fn from(cause: sqlx::Error) -> Self {
        Self::Database(cause)
    }
}
