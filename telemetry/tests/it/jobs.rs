use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use slackline_telemetry::{Database, jobs::Job};
use sqlx::{Executor, PgPool};

use crate::{
    ingest::serve,
    proxy::{Fault, Proxy},
    support::*,
};

const JOB: Job = Job {
    name: "test",
    poll: Duration::from_millis(50),
    limit: PATIENCE,
    patience: Duration::ZERO,
};
const HOUR: Duration = Duration::from_secs(3_600);

/// Runs `sql` as the job, and counts the turns that began.
fn start_job(job: Job, database: &Database, sql: &'static str) -> Arc<AtomicU32> {
    let (pool, turns) = (database.pool().clone(), Arc::new(AtomicU32::new(0)));
    let counted = turns.clone();
    let work = move |pool: PgPool| {
        counted.fetch_add(1, SeqCst);
        async move { Ok(pool.execute(sql).await.map(|_| HOUR)?) }
    };
    tokio::spawn(async move { job.run(&pool, work).await });
    turns
}

#[tokio::test]
async fn one_process_takes_each_turn_and_a_clock_that_was_ahead_delays_none() {
    let database = Database::temporary().await.unwrap();
    let all = [(); 4].map(|()| start_job(JOB, &database, "SELECT pg_sleep(0.2)"));
    let turns = || all.iter().map(|turns| turns.load(SeqCst)).sum::<u32>();
    eventually(
        &database,
        "EXISTS (SELECT FROM jobs WHERE succeeded_at IS NOT NULL)",
    )
    .await;
    assert_eq!(turns(), 1);

    // As if that turn had been taken while the clock was six hours ahead.
    let shift = "UPDATE jobs SET changed_at = changed_at + '6 h', next_at = next_at + '6 h',
                     succeeded_at = succeeded_at + '6 h'";
    execute(&database, shift).await;
    eventually(&database, "(SELECT NOT is_stopped FROM job_health)").await;
    assert_eq!(turns(), 2);
}

#[tokio::test]
async fn a_connection_that_goes_silent_spoils_one_turn() {
    let database = Database::temporary().await.unwrap();
    let proxy = Proxy::to(&database, Fault::Silent).await;
    let job = Job {
        limit: Duration::from_secs(2),
        ..JOB
    };
    let turns = start_job(
        job,
        &Database::open(&proxy.url).await.unwrap(),
        "SELECT 'hush'",
    );
    eventually(
        &database,
        "EXISTS (SELECT FROM jobs WHERE succeeded_at IS NOT NULL)",
    )
    .await;
    assert!(turns.load(SeqCst) >= 2 && proxy.fault() == Fault::None);
}

#[tokio::test]
async fn a_job_that_has_stopped_is_a_metric_and_a_failed_readiness_check_until_it_runs() {
    let database = Database::temporary().await.unwrap();
    start_job(JOB, &database, "SELECT FROM absent");
    eventually(
        &database,
        "EXISTS (SELECT FROM job_health WHERE problem LIKE '%absent%')",
    )
    .await;
    let ingest = serve(&database).await;
    let (status, cause) = get(&ingest, "readyz").await;
    assert!(status == 503 && cause.contains("stopped: test"), "{cause}");
    assert_eq!(get(&ingest, "healthz").await.0, 200);
    let metrics = get(&ingest, "metrics").await.1;
    assert!(
        metrics.contains("slackline_job_stopped{name=\"test\"} 1"),
        "{metrics}"
    );

    execute(&database, "CREATE TABLE absent ()").await;
    eventually(
        &database,
        "(SELECT NOT bool_or(is_stopped) FROM job_health)",
    )
    .await;
    assert_eq!(get(&serve(&database).await, "readyz").await.0, 200);
}
