//! From a URL to connections, with errors that never show the password.

mod pooler;
mod tls;
mod tunnel;
mod url;

use std::{io::ErrorKind, time::Duration};

use sqlx::{
    ConnectOptions, Connection, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::time::timeout;

use crate::error::{Error, has_code};
use tunnel::Tunnel;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const POOL_SIZE: u32 = 8;
/// For an idle connection to show that it is alive.
const PING_TIMEOUT: Duration = Duration::from_secs(3);
/// For the statement that was running on a connection when its caller gave up.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(60);

/// A pool that has not connected yet. Its options work for as long as it, or a [`sibling`], lives.
pub(crate) fn pool(url: &str) -> Result<PgPool, Error> {
    let (mut options, route) = url::parse(url)?;
    let tunnel = route.map(Tunnel::start).transpose()?;
    if let Some(tunnel) = &tunnel {
        options = tunnel.lead(options);
    }
    let pool = PgPoolOptions::new()
        .max_connections(POOL_SIZE)
        .acquire_timeout(CONNECT_TIMEOUT)
        .acquire_slow_threshold(CONNECT_TIMEOUT)
        .test_before_acquire(false)
        .before_acquire(move |connection, _| Box::pin(ping(connection, PING_TIMEOUT)))
        .after_release(move |connection, _| {
            let _lives_as_long_as_the_pool = &tunnel;
            Box::pin(ping(connection, RELEASE_TIMEOUT))
        });
    Ok(pool.connect_lazy_with(options))
}

/// The driver's own pings wait for ever on a silent connection, which would use up the pool.
async fn ping(connection: &mut PgConnection, limit: Duration) -> Result<bool, sqlx::Error> {
    let answer = timeout(limit, connection.ping()).await;
    // Either way the pool drops the connection. It logs an error, which a plain restart is not worth.
    answer.map_or(Err(sqlx::Error::PoolTimedOut), |it| Ok(it.is_ok()))
}

/// A pool like `pool`, with connections of its own.
pub(crate) fn sibling(pool: &PgPool) -> PgPool {
    let options = PgConnectOptions::clone(&pool.connect_options());
    pool.options().clone().connect_lazy_with(options)
}

/// Connects once. A pool would retry until its timeout, and then not say why it failed.
pub(crate) async fn connect(options: &PgConnectOptions) -> Result<PgConnection, Error> {
    let mut other_hosts = options.get_host().matches(',').count();
    let cause = loop {
        match timeout(CONNECT_TIMEOUT, options.connect()).await {
            Ok(Ok(mut connection)) => {
                within(CONNECT_TIMEOUT, pooler::check(&mut connection, options)).await?;
                return Ok(connection);
            }
            // The tunnel has met a standby, and takes the next host next time.
            Ok(Err(cause)) if other_hosts > 0 && has_code(&cause, &["57P03"]) => other_hosts -= 1,
            Ok(Err(cause)) => break cause,
            Err(_) => break sqlx::Error::Io(ErrorKind::TimedOut.into()),
        }
    };
    let is_permanent = match &cause {
        // rustls reports a bad certificate as invalid data.
        sqlx::Error::Io(cause) => cause.kind() == ErrorKind::InvalidData,
        sqlx::Error::Tls(_) | sqlx::Error::Configuration(_) => true,
        // A wrong user or password, no such database, or no right to it.
        _ => has_code(&cause, &["28", "3D000", "42501"]) || pooler::is_refusal(&cause),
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
    match options.get_socket().filter(|it| !Tunnel::is_folder(it)) {
        Some(folder) => format!("Postgres at {}", folder.display()),
        None => format!("Postgres at {}:{}", options.get_host(), options.get_port()),
    }
}

/// Gives up on `work` after `limit`, since a connection can die without a word.
pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let outcome = timeout(limit, work).await;
    outcome.unwrap_or(Err(sqlx::Error::PoolTimedOut.into()))
}
