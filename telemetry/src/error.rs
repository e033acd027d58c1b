//! The errors of everything that uses the database.

use std::{io, path::PathBuf, time::Duration};

use axum::http::StatusCode;
use chrono::{DateTime, NaiveDate, Utc};
use slackline_fleet as fleet;
use slackline_http::Problem;

pub(crate) const OLDEST_POSTGRES: u32 = 15;
/// The SQLSTATEs of the tunnel's own errors. Postgres gives neither at a login.
pub(crate) const NOT_REACHED: &str = "08001";
pub(crate) const TLS_REFUSED: &str = "28TLS";
/// The SQLSTATEs of a prepared statement that is another client's, or has gone.
const MIXED_UP_STATEMENT: &[&str] = &["42P05", "26000"];
pub(crate) const POOLER_ADVICE: &str = "give this database pool_mode=session, or use PgBouncer 1.21 \
    or later with max_prepared_statements = 200, or connect to Postgres itself";

/// A piece of the text of a TLS error, and what to do about it.
#[rustfmt::skip]
const TLS_ADVICE: &[(&str, &str)] = &[
    ("does not support TLS", "a host that is not local must show a certificate. Turn TLS on in Postgres, or add sslmode=disable to the URL to talk in clear"),
    ("UnsupportedCertVersion", "its certificate is X.509 version 1, which cannot be read. Issue it again with a subjectAltName, which makes it version 3"),
    ("CaUsedAsEndEntity", "its certificate is self-signed. Add sslrootcert=THAT_CERTIFICATE to the URL, or sslmode=require to leave it unchecked"),
    ("not valid for name", "the host must be in the certificate's subjectAltName, since its CN is not read. Issue it again, or use sslmode=verify-ca with sslrootcert"),
    ("UnknownIssuer", "no trusted authority signed its certificate. Give the right one as sslrootcert=FILE in the URL, or sslmode=require alone to leave it unchecked"),
    ("BadSignature", "the authority in sslrootcert did not sign its certificate. Give the right one"),
    ("invalid peer certificate", "issue its certificate again"),
];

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
        "cannot connect to {address} ({}); {}",
        text(cause),
        tls_advice(cause).unwrap_or("check the database URL")
    )]
    Refused { address: String, cause: sqlx::Error },
    #[error("this is Postgres {0}; Slackline needs {OLDEST_POSTGRES} or later")]
    OldPostgres(u32),
    /// The database's schema is not one that this version can use.
    #[error("{0}")]
    Schema(String),
    /// The database, or a pooler before it, is set up in a way that cannot work. The text has the fix.
    #[error("{0}")]
    Unsuitable(String),
    #[error("a long query or transaction holds {0}; try again once it has ended")]
    Blocked(String),
    #[error("the database did not finish within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("cannot archive {0}: {1}")]
    Archive(NaiveDate, String),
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

    /// Whether the URL, or what it leads to, must be changed before it can work.
    pub fn is_bad_setting(&self) -> bool {
        match self {
            Self::Refused { cause, .. } => tls_advice(cause).is_some(),
            Self::Sql(error) => has_code(error, MIXED_UP_STATEMENT),
            other => matches!(other, Self::Unsuitable(_)),
        }
    }

    /// The message, without any advice.
    pub(crate) fn cause(&self) -> String {
        match self {
            Self::Sql(error) => text(error),
            other => other.to_string(),
        }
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
        sqlx::Error::Database(own) if has_code(error, &[NOT_REACHED, TLS_REFUSED]) => {
            own.message().into()
        }
        sqlx::Error::Database(error) => format!("Postgres says: {}", error.message()),
        sqlx::Error::PoolTimedOut => "the database is down, or too busy to answer".into(),
        other => other.to_string(),
    }
}

fn tls_advice(error: &sqlx::Error) -> Option<&'static str> {
    let text = text(error);
    let found = TLS_ADVICE.iter().find(|(piece, _)| text.contains(piece));
    found.map(|&(_, advice)| advice)
}

fn advice(error: &sqlx::Error) -> String {
    if has_code(error, MIXED_UP_STATEMENT) {
        return format!("; behind a pooler, {POOLER_ADVICE}");
    }
    // A missing right, and a read-only session.
    if has_code(error, &["42501", "25006"]) {
        return "; a read-only role can query the views, list experiments and read their history and \
                reports, and the rest needs the owner's database URL, or a writer's"
            .into();
    }
    String::new()
}
