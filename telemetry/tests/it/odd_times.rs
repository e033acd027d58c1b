//! Rows from days that are gone or have not come, and from a later version.

use slackline_fleet::Destination;
use slackline_rows::{Record, RecordedTick, Recording};
use slackline_telemetry::{Database, upkeep};

use crate::support::*;

fn days_ago(days: i64) -> Record {
    let player = format!("player-{days}");
    window_at(&player, 0, yesterday_us() - (days - 1) * DAY_US).into()
}

#[tokio::test]
async fn a_row_that_comes_again_after_its_day_was_dropped_is_counted_once() {
    let database = Database::temporary().await.unwrap();
    let rows = [days_ago(40), days_ago(1)];
    assert_eq!(database.store(&rows).await.unwrap().stored, 2);
    let mut connection = database.pool().acquire().await.unwrap();
    assert_eq!(upkeep::expire(&mut connection).await.unwrap(), 1);

    let receipt = database.store(&rows).await.unwrap();
    assert_eq!((receipt.duplicates, receipt.refused_windows), (1, 1));
    assert!(receipt.refusals[0].reason.contains("past retention"));
    let total = "SELECT sum(windows)::bigint FROM fleet_by_day";
    assert_eq!(value::<i64>(&database, total).await, 2);
    assert_eq!(
        count(&database, "pg_partition_tree('windows') WHERE isleaf").await,
        1
    );
    // An old day that was never stored cannot be counted twice.
    for (stored, duplicates) in [(1, 0), (0, 1)] {
        let receipt = database.store(&[days_ago(50)]).await.unwrap();
        assert_eq!((receipt.stored, receipt.duplicates), (stored, duplicates));
    }
}

#[tokio::test]
async fn a_batch_with_a_row_for_each_of_2000_days_makes_few_partitions() {
    let database = Database::temporary().await.unwrap();
    let rows = Vec::from_iter((1..=2_000).rev().map(days_ago));
    let receipt = database.store(&rows).await.unwrap();
    // A hundred old days, and the last month's.
    assert_eq!((receipt.stored, receipt.refused), (130, 1_870));
    assert!(receipt.refusals[0].reason.contains("split it"));
    assert_eq!(
        count(&database, "pg_partition_tree('windows') WHERE isleaf").await,
        130
    );
}

#[tokio::test]
async fn rows_that_seemed_to_be_ahead_are_loaded_once_their_time_has_come() {
    let database = Database::temporary().await.unwrap();
    let time_us = yesterday_us() + 4 * DAY_US;
    let row = window_at("ann", 0, time_us);
    let mut chunk = Recording::new(row.subject.clone(), 0, time_us);
    chunk.ticks = vec![RecordedTick::default(); 300];
    let mut impossible = window_at("bo", 0, yesterday_us());
    impossible.counters.predicted = 2;
    let records = [row.into(), chunk.into(), impossible.into()];
    assert_eq!(database.store(&records).await.unwrap().refused, 3);
    assert_eq!(database.reload().await.unwrap(), 0);

    // To move the rows back is to move the writer's clock on.
    let earlier = yesterday_us();
    let sql = format!("UPDATE set_aside SET record = replace(record, '{time_us}', '{earlier}')");
    execute(&database, &sql).await;
    assert_eq!(database.reload().await.unwrap(), 2);
    for rows in [
        "fleet_by_player WHERE player = pseudonym('ann')",
        "recordings WHERE player = pseudonym('ann') AND ticks = 300",
        "set_aside",
    ] {
        assert_eq!(count(&database, rows).await, 1, "{rows}");
    }
}

#[tokio::test]
async fn a_newer_servers_fields_are_counted_and_its_rows_stored() {
    let database = Database::temporary().await.unwrap();
    let destination = database.destination();
    for sequences in [0..3, 3..5] {
        let newer = lines(&windows(sequences))
            .replace(r#""counters":{"#, r#""counters":{"hits":7,"#)
            .replace(r#""enrollments":[{"#, r#""enrollments":[{"layer":{"a":1},"#);
        destination.deliver(newer.into_bytes()).await.unwrap();
    }
    assert_stored(&database, 0..5).await;
    let sql = "SELECT string_agg(field || ' ' || records, ', ' ORDER BY field) FROM unknown_fields";
    assert_eq!(
        value::<String>(&database, sql).await,
        "window.counters.hits 5, window.subject.enrollments.layer 5"
    );
}
