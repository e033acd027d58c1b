use std::time::Duration;

use slackline_fleet::Pipeline;
use slackline_rows::ServerHealth;
use slackline_telemetry::Database;

use crate::{
    proxy::{Fault, Proxy},
    support::*,
};

/// Leaves one segment of 500 rows in a spool, and delivers it through `fault`.
async fn deliver_through(fault: Fault) {
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let proxy = Proxy::to(&database, Fault::Down).await;
    let far = Database::open_lazily(&proxy.url).await.unwrap();
    let mut limits = quick();
    limits.flush_interval = PATIENCE;
    let pipeline = Pipeline::start(spool.path(), far.destination(), limits).unwrap();
    offer(&pipeline, windows(0..500));
    assert_eq!(
        as_array(finish(pipeline, Duration::ZERO).await),
        [500, 0, 500, 0]
    );

    proxy.set(fault);
    let pipeline = start(spool.path(), &far);
    until("all is stored", || pipeline.counts().waiting == 0).await;
    assert_eq!(
        (proxy.fault(), metric(&pipeline, "failures_total")),
        (Fault::None, 1.0)
    );
    assert_eq!(as_array(finish(pipeline, PATIENCE).await), [500, 500, 0, 0]);
    assert_stored(&database, 0..500).await;
}

#[tokio::test]
async fn a_connection_that_dies_in_the_middle_of_a_copy_stores_every_row_once() {
    deliver_through(Fault::CutDuringCopy).await;
}

#[tokio::test]
async fn a_connection_that_dies_between_the_commit_and_its_reply_stores_every_row_once() {
    deliver_through(Fault::CutAfterCommit).await;
}

#[tokio::test]
async fn with_the_database_down_from_the_start_ten_minutes_of_rows_wait_on_disk_and_arrive() {
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    execute(
        &database,
        "DROP SCHEMA public CASCADE; CREATE SCHEMA public",
    )
    .await;
    let proxy = Proxy::to(&database, Fault::Down).await;
    let pipeline = start(
        spool.path(),
        &Database::open_lazily(&proxy.url).await.unwrap(),
    );

    // Ten players, a row a second each.
    for minute in 0..10 {
        let before = metric(&pipeline, "spool_bytes");
        offer(&pipeline, windows(600 * minute..600 * (minute + 1)));
        until("the rows are on disk", || {
            metric(&pipeline, "spool_bytes") > before
        })
        .await;
    }
    until("it has retried", || {
        metric(&pipeline, "failures_total") >= 3.0
    })
    .await;
    assert_eq!(as_array(pipeline.counts()), [6_000, 0, 6_000, 0]);
    assert!(metric(&pipeline, "lag_seconds") > 0.0);
    assert!(!segments(spool.path()).is_empty());

    proxy.set(Fault::None);
    until("all is stored", || pipeline.counts().waiting == 0).await;
    until("the lag is over", || {
        metric(&pipeline, "lag_seconds") == 0.0
    })
    .await;
    assert_eq!(
        as_array(finish(pipeline, PATIENCE).await),
        [6_000, 6_000, 0, 0]
    );
    assert_stored(&database, 0..6_000).await;
    assert!(segments(spool.path()).is_empty());
}

#[tokio::test]
async fn a_full_spool_drops_new_rows_and_the_drops_are_counted_and_shown() {
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let proxy = Proxy::to(&database, Fault::Down).await;
    let far = Database::open_lazily(&proxy.url).await.unwrap();
    let mut limits = quick();
    limits.spool_bytes = 4_000;
    let pipeline = Pipeline::start(spool.path(), far.destination(), limits).unwrap();
    let mut produced = 0;
    while pipeline.counts().dropped == 0 {
        let state = || (metric(&pipeline, "spool_bytes"), pipeline.counts().dropped);
        let before = state();
        offer(&pipeline, windows(produced..produced + 1));
        produced += 1;
        until("the row is on disk or dropped", || state() != before).await;
    }
    let on_disk: u64 = segments(spool.path())
        .iter()
        .map(|file| file.metadata().unwrap().len())
        .sum();
    assert!((3_000..=4_000).contains(&on_disk), "{on_disk}");
    assert_eq!(
        metric(
            &pipeline,
            r#"dropped_total{kind="window",reason="spool_full"}"#
        ),
        1.0
    );

    proxy.set(Fault::None);
    until("the spool is empty", || {
        metric(&pipeline, "spool_bytes") == 0.0
    })
    .await;
    let health = ServerHealth {
        time_us: yesterday_us(),
        ..ServerHealth::default()
    };
    offer(&pipeline, vec![health.into()]);
    let (all, kept) = (u64::from(produced), u64::from(produced - 1));
    assert_eq!(
        as_array(finish(pipeline, PATIENCE).await),
        [all, kept, 0, 1]
    );
    assert_stored(&database, 0..produced - 1).await;
    assert_eq!(
        value::<i64>(&database, "SELECT rows_dropped FROM server_health").await,
        1
    );
}

#[tokio::test]
async fn a_full_queue_turns_rows_away_at_once_and_the_counts_match_the_database() {
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let mut limits = quick();
    limits.queue = 2;
    let pipeline = Pipeline::start(spool.path(), database.destination(), limits).unwrap();
    let sink = pipeline.sink();
    let offers = (0..).zip(windows(0..5_000));
    let taken: Vec<u32> = offers
        .filter_map(|(number, row)| sink.offer(row).then_some(number))
        .collect();
    let stored = taken.len() as u64;
    assert!(stored < 5_000);
    assert_eq!(
        as_array(finish(pipeline, PATIENCE).await),
        [5_000, stored, 0, 5_000 - stored]
    );
    assert_stored(&database, taken).await;
    assert!(!sink.offer(window(0).into()));
}

#[tokio::test]
async fn overlapping_batches_from_several_servers_store_every_row_once() {
    let database = Database::temporary().await.unwrap();
    let batches = [
        windows(0..300),
        windows(100..400),
        windows(200..500),
        windows(0..500),
    ];
    let receipts = futures_util::future::try_join_all(batches.iter().map(|it| database.store(it)));
    let receipts = receipts.await.unwrap();
    assert_eq!(
        receipts.iter().map(|receipt| receipt.stored).sum::<u64>(),
        500
    );
    assert_eq!(
        receipts
            .iter()
            .map(|receipt| receipt.duplicates)
            .sum::<u64>(),
        900
    );
    assert_stored(&database, 0..500).await;
}
