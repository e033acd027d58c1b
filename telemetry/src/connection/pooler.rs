//! Refuses a pooler that would mix our prepared statements up with those of its other clients.
//!
//! The driver prepares every statement under a name, on what it takes for a session of its own.

use sqlx::{ConnectOptions, Connection, Executor, PgConnection, Row, postgres::PgConnectOptions};

use crate::error::{Error, POOLER_ADVICE, has_code};

pub(super) async fn check(
    connection: &mut PgConnection,
    options: &PgConnectOptions,
) -> Result<(), Error> {
    if !is_shared(connection, options).await? || pooler_keeps_statements(connection).await? {
        return Ok(());
    }
    Err(Error::Unsuitable(format!(
        "the URL leads to a pooler in transaction mode that does not keep prepared statements; \
         {POOLER_ADVICE}"
    )))
}

/// PgBouncer gives one code to all of its errors, so those that will not pass are known by their text.
pub(super) fn is_refusal(error: &sqlx::Error) -> bool {
    let texts = ["no such ", "authentication failed", "startup parameter"];
    has_code(error, &["08P01"]) && texts.iter().any(|it| error.to_string().contains(it))
}

/// Whether the server process changes hands between transactions: a second client is then given
/// ours, or we are given another.
async fn is_shared(ours: &mut PgConnection, options: &PgConnectOptions) -> Result<bool, Error> {
    // If there is no room for a second connection, nothing can be learnt.
    let Ok(mut other) = options.connect().await else {
        return Ok(false);
    };
    let first = process(ours).await?;
    other.execute("BEGIN").await?;
    let mut is_shared = process(&mut other).await? == first || process(ours).await? != first;
    other.execute("ROLLBACK").await?;
    // The other's process is free now. A pooler hands it out next, or after ours if it goes in turn.
    for _ in 0..2 {
        is_shared |= process(ours).await? != first;
    }
    other.close().await?;
    Ok(is_shared)
}

/// Asks without preparing a statement.
async fn process(connection: &mut PgConnection) -> Result<i32, Error> {
    let row = connection.fetch_one("SELECT pg_backend_pid()").await?;
    Ok(row.try_get(0)?)
}

/// A pooler that keeps statements gives them names of its own.
async fn pooler_keeps_statements(connection: &mut PgConnection) -> Result<bool, Error> {
    connection.execute("BEGIN").await?;
    let sql = "SELECT bool_and(name NOT LIKE 'sqlx%') FROM pg_prepared_statements
               WHERE statement LIKE 'SELECT bool_and(name NOT LIKE%'";
    let is_renamed = match sqlx::query_scalar(sql).fetch_one(&mut *connection).await {
        // Another client has left a statement of the same name.
        Err(error) if has_code(&error, &["42P05"]) => false,
        answer => answer?,
    };
    // While the process is still ours, so that nothing is left for the next client.
    connection.clear_cached_statements().await?;
    connection.execute("ROLLBACK").await?;
    Ok(is_renamed)
}
