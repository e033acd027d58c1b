//! Postgres as people run it: poolers, standbys, replication, and roles that do not own the tables.

use std::process::{Command, Stdio};

use rustix::process::{Signal, geteuid};
use slackline_telemetry::{Database, Error, Migrate, query, upkeep};
use tempfile::NamedTempFile;

use crate::{
    ingest::serve,
    proxy::{Fault, Proxy},
    server::{Cluster, Running, free_port, open},
    shared::skip_without,
    support::*,
};

const PGBOUNCER: [&str; 2] = ["pgbouncer", "/usr/sbin/pgbouncer"];

/// Stores, stores again, folds, forgets, expires and reads.
async fn exercise(database: &Database) {
    let old = window_at("ann", 500, yesterday_us() - 500 * DAY_US);
    let forgotten = window_at("bob", 501, yesterday_us());
    database
        .store(&[old.into(), forgotten.into()])
        .await
        .unwrap();
    database.store(&windows(0..30)).await.unwrap();
    assert_eq!(database.store(&windows(20..50)).await.unwrap().stored, 20);
    database.fold().await.unwrap();
    assert_eq!(database.forget("bob").await.unwrap(), 1);
    let dropped = upkeep::expire(&mut database.pool().acquire().await.unwrap()).await;
    assert_eq!(dropped.unwrap(), 1);
    assert_stored(database, 0..50).await;
    query::recordings(database.pool(), &Default::default())
        .await
        .unwrap();
}

/// Its program, and whether it can keep prepared statements.
fn pgbouncer() -> Option<(&'static str, bool)> {
    PGBOUNCER.into_iter().find_map(|program| {
        let version = Command::new(program).arg("--version").output().ok()?.stdout;
        let minor: u32 = String::from_utf8(version)
            .ok()?
            .split('.')
            .nth(1)?
            .parse()
            .ok()?;
        Some((program, minor >= 21))
    })
}

/// Runs PgBouncer before an empty database, and has four servers migrate through it at once.
async fn through_pgbouncer(program: &str, settings: &str) -> Result<(), Error> {
    let database = empty_database().await;
    let proxy = Proxy::to(&database, Fault::None).await;
    let (address, name) = proxy
        .url
        .split_once("127.0.0.1:")
        .unwrap()
        .1
        .split_once('/')
        .unwrap();
    let (name, port, file) = (
        name.split('?').next().unwrap(),
        free_port(),
        NamedTempFile::new().unwrap(),
    );
    let config = format!(
        "[databases]\ndb = host=127.0.0.1 port={address} dbname={name} user=slackline\n[pgbouncer]\n\
         listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n{settings}\n"
    );
    std::fs::write(&file, config).unwrap();
    let mut command = Command::new(program);
    command
        .args(geteuid().is_root().then_some("--user=nobody"))
        .arg(file.path());
    let _running = Running(command.stderr(Stdio::null()).spawn().unwrap(), Signal::KILL);

    let url = format!("postgres://slackline@127.0.0.1:{port}/db");
    let opened = futures_util::future::try_join_all((0..4).map(|_| open(&url))).await?;
    exercise(&opened[0]).await;
    Ok(())
}

#[tokio::test]
async fn pgbouncer_works_unless_it_would_mix_up_prepared_statements() {
    let Some((program, keeps_statements)) = pgbouncer() else {
        return skip_without("pgbouncer");
    };
    through_pgbouncer(program, "pool_mode = session")
        .await
        .unwrap();
    let mut settings = "pool_mode = transaction".to_owned();
    if keeps_statements {
        let keeping = format!("{settings}\nmax_prepared_statements = 200");
        through_pgbouncer(program, &keeping).await.unwrap();
        settings += "\nmax_prepared_statements = 0";
    }
    for more in ["", "server_round_robin = 1", "default_pool_size = 1"] {
        let error = through_pgbouncer(program, &format!("{settings}\n{more}"))
            .await
            .unwrap_err();
        assert!(
            error.is_bad_setting() && error.to_string().contains("pool_mode=session"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_database_that_publishes_all_tables_still_folds_forgets_and_expires() {
    let database = Database::temporary().await.unwrap();
    execute(&database, "CREATE PUBLICATION everything FOR ALL TABLES").await;
    exercise(&database).await;
}

#[tokio::test]
async fn a_writer_that_owns_nothing_works_in_a_schema_named_after_its_owner() {
    let admin = empty_database().await;
    let roles =
        "CREATE ROLE studio LOGIN; CREATE SCHEMA AUTHORIZATION studio; CREATE ROLE scribe LOGIN";
    execute(&admin, roles).await;
    let url = |role: &str| format!("{}&user={role}", admin.url());
    // The released version's functions stored the path "$user", public.
    let pool = sqlx::PgPool::connect(&url("studio")).await.unwrap();
    install_released_schema(&pool).await;
    let error = Database::open_lazily(&url("scribe")).await.unwrap_err();
    assert!(
        error
            .to_string()
            .contains("ALTER ROLE scribe SET search_path = studio"),
        "{error}"
    );

    // Rights given before the upgrade carry over to what it adds, whoever runs it.
    let rights =
        "GRANT USAGE ON SCHEMA studio TO scribe; ALTER ROLE scribe SET search_path = studio;
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA studio TO scribe";
    execute(&admin, rights).await;
    let error = Database::open(&url("scribe")).await.unwrap_err();
    assert!(error.to_string().contains("as the owner"), "{error}");
    Database::open(&format!("{}&options=-csearch_path%3Dstudio", admin.url()))
        .await
        .unwrap();

    let writer = Database::open(&url("scribe")).await.unwrap();
    exercise(&writer).await;
    let others =
        "pg_class WHERE relnamespace = 'studio'::regnamespace AND relowner <> 'studio'::regrole";
    assert_eq!(count(&admin, others).await, 0);
    assert_eq!(
        count(&admin, "pg_proc WHERE proconfig::text LIKE '%$user%'").await,
        0
    );
    let ingest = serve(&writer).await;
    assert_eq!(get(&ingest, "readyz").await.0, 200);
    eventually(&writer, "(SELECT count(succeeded_at) = 2 FROM job_health)").await;

    execute(&admin, "REVOKE INSERT ON studio.windows FROM scribe").await;
    let (status, cause) = get(&serve(&writer).await, "readyz").await;
    assert!(
        status == 503 && cause.contains("INSERT on windows"),
        "{cause}"
    );
}

#[tokio::test]
async fn a_database_in_another_encoding_is_refused_by_its_name() {
    let admin = Database::temporary().await.unwrap();
    execute(
        &admin,
        "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0",
    )
    .await;
    let error = Database::open_lazily(&format!("{}&dbname=latin", admin.url()))
        .await
        .unwrap_err();
    assert!(
        error.is_bad_setting() && error.to_string().contains("LATIN1"),
        "{error}"
    );
}

#[tokio::test]
async fn of_several_hosts_the_primary_is_used_and_ingest_on_a_standby_is_not_ready() {
    let cluster = Cluster::new(async |_| {}).await;
    let copy = "echo 'host all all 127.0.0.1/32 trust' >pg_hba.conf; files=$(ls)
        mkdir -m 700 standby; cp -R $files standby; touch standby/standby.signal";
    if !(cluster.can_start() && cluster.shell(copy)) {
        return skip_without("an installed Postgres");
    }
    let [first, second] = [free_port(), free_port()];
    let (_standby, primary) = (
        cluster.start("standby", first, &[]),
        cluster.start("", second, &[]),
    );
    let url = |hosts: &str| format!("postgres://slackline@{hosts}/postgres");
    let standby = open(&url(&format!("127.0.0.1:{first}"))).await.unwrap();
    let (status, cause) = get(&serve(&standby).await, "readyz").await;
    assert!(status == 503 && cause.contains("standby"), "{cause}");

    let both = url(&format!("127.0.0.1:{first},127.0.0.1:{second}"));
    let database = open(&both).await.unwrap();
    database.store(&windows(0..10)).await.unwrap();
    assert_stored(&database, 0..10).await;

    drop(primary);
    let error = Database::open_with(&both, Migrate::Never)
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("none of the hosts is a primary"),
        "{error}"
    );
    // It was never fed, so it has only what is stored from now on.
    execute(&standby, "SELECT pg_promote()").await;
    database.store(&windows(10..20)).await.unwrap();
    assert_stored(&database, 10..20).await;
}
