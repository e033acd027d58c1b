//! The rights of roles that do not own the tables.

use sqlx::{AssertSqlSafe, Executor, PgConnection, PgPool};

use crate::Error;

/// What the read-only role may read besides the views. None holds a real id or the key.
const READABLE_TABLES: &[&str] = &[
    "lab_results",
    "windows",
    "exposures",
    "exposed_players",
    "shadow_scores",
    "shadow_totals",
    "recordings",
    "server_health",
    "set_aside",
    "unknown_fields",
    "retention",
    "_sqlx_migrations",
    "additive_migrations",
    "outcomes",
];

/// Lets the role `name` read the views and tables, but not the key for pseudonyms. If there is no
/// such role it is made, and its password is returned.
pub async fn grant_reader(pool: &PgPool, name: &str) -> Result<Option<String>, Error> {
    if !(1..=63).contains(&name.len()) || name.contains('\0') {
        let problem = format!("a role's name has 1 to 63 bytes; {name:?} will not do");
        return Err(Error::Invalid(problem));
    }
    let mut transaction = pool.begin().await?;
    // Postgres draws a UUID's 122 random bits from the system's secure source.
    let sql = "SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = $1),
                   replace(gen_random_uuid()::text, '-', '')";
    let ask = sqlx::query_as(sql).bind(name);
    let (exists, password): (bool, String) = ask.fetch_one(&mut *transaction).await?;
    let script: String = sqlx::query_scalar(
        "SELECT concat_ws('; ',
            CASE WHEN NOT $2 THEN format(
                'CREATE ROLE %1$I LOGIN PASSWORD %2$L;
                 ALTER ROLE %1$I SET default_transaction_read_only = on', $1, $3) END,
            CASE WHEN NOT $2 AND relnamespace::regnamespace::text <> 'public' THEN format(
                'ALTER ROLE %I SET search_path = %s', $1, relnamespace::regnamespace) END,
            format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), $1),
            format('GRANT USAGE ON SCHEMA %s TO %I', relnamespace::regnamespace, $1),
            format('GRANT SELECT ON %s TO %I', string_agg(oid::regclass::text, ', '), $1))
         FROM pg_class
         WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'windows'::regclass)
            AND relowner = (SELECT relowner FROM pg_class WHERE oid = 'windows'::regclass)
            AND (relkind = 'v' OR relname = ANY ($4))
         GROUP BY relnamespace",
    )
    .bind(name)
    .bind(exists)
    .bind(&password)
    .bind(READABLE_TABLES)
    .fetch_one(&mut *transaction)
    .await?;
    transaction.execute(AssertSqlSafe(script)).await?;
    transaction.commit().await?;
    Ok((!exists).then_some(password))
}

/// The tables and views that are in the schema now, for [`extend_grants`].
pub(crate) async fn relations(connection: &mut PgConnection) -> Result<Vec<i64>, Error> {
    let sql = "SELECT oid::bigint FROM pg_class WHERE relkind IN ('r', 'p', 'v') AND pg_table_is_visible(oid)";
    Ok(sqlx::query_scalar(sql).fetch_all(connection).await?)
}

/// Lets readers read, and writers write, what a migration has added to the `earlier` relations.
pub(crate) async fn extend_grants(
    connection: &mut PgConnection,
    earlier: &[i64],
) -> Result<(), Error> {
    let script = sqlx::query_scalar(
        "SELECT coalesce(string_agg(format('GRANT %s ON %s TO %s',
             CASE WHEN writes THEN 'SELECT, INSERT, UPDATE, DELETE' ELSE 'SELECT' END, added.oid::regclass,
             CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), '; '), '')
         FROM (SELECT grantee, bool_or(privilege_type = 'INSERT') AS writes
               FROM pg_class, aclexplode(relacl)
               WHERE oid = 'windows'::regclass AND privilege_type IN ('SELECT', 'INSERT') GROUP BY grantee) roles,
              pg_class added
         WHERE relkind IN ('r', 'p', 'v') AND pg_table_is_visible(added.oid) AND added.oid::bigint <> ALL ($1)
             AND (writes OR relkind = 'v' OR relname = ANY ($2))",
    );
    let script = script.bind(earlier).bind(READABLE_TABLES);
    let script: String = script.fetch_one(&mut *connection).await?;
    connection.execute(AssertSqlSafe(script)).await?;
    Ok(())
}
