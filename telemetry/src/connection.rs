//! From a URL to one connection, with errors that never show the password.

use std::{io::ErrorKind, time::Duration};

use sqlx::{ConnectOptions, PgConnection, postgres::PgConnectOptions};

use crate::error::{Error, has_code};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn parse(url: &str) -> Result<PgConnectOptions, Error> {
    let invalid = |problem: &str| {
        Error::Invalid(format!(
            "the database URL {problem}; expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
             with any @, /, ? or # in the password percent-encoded"
        ))
    };
    if !matches!(url.split_once("://"), Some(("postgres" | "postgresql", _))) {
        return Err(invalid("is not a Postgres one"));
    }
    // Such a password would be taken for a host or a parameter's name, and those are logged.
    let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (_, query) = rest.split_once('?').unwrap_or_default();
    let mut names = query.split('&').filter_map(|pair| pair.split('=').next());
    if fragment.contains('@') || names.any(|name| name.contains('@')) {
        return Err(invalid("has an @ after its host"));
    }
    let parsed = url.parse::<PgConnectOptions>();
    let mut options = parsed.map_err(|cause| invalid(&format!("is wrong ({cause})")))?;
    if options.get_application_name().is_none() {
        options = options.application_name("slackline");
    }
    Ok(options.disable_statement_logging())
}

/// Connects once. A pool would retry until its timeout, and then not say why it failed.
pub(crate) async fn connect(options: &PgConnectOptions) -> Result<PgConnection, Error> {
    let cause = match tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await {
        Ok(Ok(connection)) => return Ok(connection),
        Ok(Err(cause)) => cause,
        Err(_) => sqlx::Error::Io(ErrorKind::TimedOut.into()),
    };
    let is_permanent = match &cause {
        // rustls reports a bad certificate as invalid data.
        sqlx::Error::Io(cause) => cause.kind() == ErrorKind::InvalidData,
        sqlx::Error::Tls(_) | sqlx::Error::Configuration(_) => true,
        // A wrong user or password, no such database, or no right to it.
        _ => has_code(&cause, &["28", "3D000", "42501"]),
    };
    let address = address(options);
    Err(match is_permanent {
        true => Error::Refused { address, cause },
        false => Error::Unreachable { address, cause },
    })
}

/// Where the database is, for a message.
pub(crate) fn address(options: &PgConnectOptions) -> String {
    // After a bare / in the password, the host and the port may be pieces of it.
    if options.get_database().unwrap_or("").contains('@') {
        return "Postgres by a URL with an @ after its host; write a password's / as %2F".into();
    }
    match options.get_socket() {
        Some(folder) => format!("Postgres at {}", folder.display()),
        None => format!("Postgres at {}:{}", options.get_host(), options.get_port()),
    }
}

/// Gives up on `work` after `limit`, since a connection can die without a word.
pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.unwrap_or(Err(sqlx::Error::PoolTimedOut.into()))
}
