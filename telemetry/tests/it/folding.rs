//! Lost rows, folding as Postgres is really run, and the views that need no grain.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use slackline_rows::{Record, ServerHealth, Window};
use slackline_telemetry::Database;

use crate::support::*;

/// Ann's row with this number; the twentieth is the first after a midnight.
fn row(sequence: u32) -> Record {
    let time_us = yesterday_us() + (i64::from(sequence) - 20) * 5 * SECOND_US;
    window_at("ann", sequence, time_us).into()
}

async fn sum(database: &Database, column: &str, rows: &str) -> i64 {
    let sql = format!("SELECT coalesce(sum({column}), 0)::bigint FROM {rows}");
    value(database, &sql).await
}

/// As raw rows, a player's totals and an arm's all give it.
async fn rows_lost(database: &Database) -> i64 {
    let lost = sum(database, "rows_lost", "player_windows").await;
    for view in ["fleet_by_player", "arms_by_player"] {
        assert_eq!(sum(database, "rows_lost", view).await, lost, "{view}");
    }
    lost
}

#[tokio::test]
async fn gaps_count_as_lost_rows_until_late_rows_fill_them() {
    let database = Database::temporary().await.unwrap();
    for (sequences, lost) in [
        (&[0, 1, 2][..], 0),
        (&[5], 2),
        (&[6, 9, 30], 24),
        (&[4, 5, 19], 22),
        (&[31, 3], 21),
    ] {
        let rows = Vec::from_iter(sequences.iter().copied().map(row));
        database.store(&rows).await.unwrap();
        assert_eq!(rows_lost(&database).await, lost, "after {sequences:?}");
        database.fold().await.unwrap();
    }
    let since = chrono::DateTime::from_timestamp_micros(row(10).time_us()).unwrap();
    let later = format!("player_totals_between('windows', '{since}', NULL)");
    assert_eq!(sum(&database, "rows_lost", &later).await, 19);

    // All the rest, interleaved in batches that are written at once.
    let batches = (0..4).map(|first| Vec::from_iter((first..200).step_by(4).map(row)));
    let batches = Vec::from_iter(batches);
    for stored in join_all(batches.iter().map(|rows| database.store(rows))).await {
        stored.unwrap();
    }
    assert_eq!(rows_lost(&database).await, 0);

    // The server's clock is set back by a minute.
    let after_step = |it| window_at("ann", it, row(it - 12).time_us() + 1).into();
    for sequence in 200..203 {
        database.store(&[after_step(sequence)]).await.unwrap();
    }
    assert_eq!(rows_lost(&database).await, 0);
}

#[tokio::test]
async fn every_view_that_the_manual_names_sums_to_the_rows() {
    let database = Database::temporary().await.unwrap();
    let mut rows = Vec::from_iter((0..3).map(|it| window_at("ann", it, row(it).time_us())));
    rows.push(window_at("bo", 0, yesterday_us()));
    (rows[2].counters.silent_ends, rows[2].flagged) = (1, true);
    (rows[0].counters.buffering_frames_us, rows[2].counters.ends) = (7, 1);
    Arc::make_mut(&mut rows[3].subject).mode = "sailing".into();
    let records = Vec::from_iter(rows.into_iter().map(Record::from));
    database.store(&records[..2]).await.unwrap();
    database.fold().await.unwrap();
    database.store(&records[2..]).await.unwrap();

    let sums = "ARRAY[sum(commands), sum(sessions), sum(silent_ends), sum(flagged_windows),
        sum(ends), sum(buffering_frames_us)]::bigint[]";
    for scope in ["fleet", "arms"] {
        for grain in ["minute", "hour", "day", "player"] {
            let sql = format!("SELECT {sums} FROM {scope}_by_{grain}");
            assert_eq!(
                value::<Vec<i64>>(&database, &sql).await,
                [4, 2, 1, 1, 1, 7],
                "{sql}"
            );
        }
    }
    let sailed = "player_windows WHERE mode = 'sailing' AND cardinality(histogram) = 48";
    assert_eq!(count(&database, sailed).await, 1);
}

#[tokio::test]
async fn a_writer_that_owns_nothing_folds_a_backlog_in_published_tables_under_a_short_time_out() {
    let database = Database::temporary().await.unwrap();
    let of_player = |it: u32| window_at(&format!("player-{it}"), 0, yesterday_us()).into();
    let records = Vec::from_iter((0..2_500).map(of_player));
    database.store(&records).await.unwrap();
    // However fast the machine, a piece of over 200 players takes longer than the role is given.
    execute(
        &database,
        "CREATE PUBLICATION everything FOR ALL TABLES;
         CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             PERFORM pg_sleep(60) FROM gone HAVING count(*) > 200; RETURN NULL; END $$;
         CREATE TRIGGER slow AFTER DELETE ON pending_player_totals REFERENCING OLD TABLE AS gone
             FOR EACH STATEMENT EXECUTE FUNCTION slow();
         CREATE ROLE writer LOGIN; ALTER ROLE writer SET statement_timeout = '500ms';
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO writer",
    )
    .await;
    let url = format!("{}&user=writer", database.url());
    let writer = Database::open(&url).await.unwrap();
    let folded = tokio::time::timeout(Duration::from_secs(100), writer.fold());
    folded.await.unwrap().unwrap();
    for pending in ["pending_player_totals", "pending_time_totals"] {
        assert_eq!(count(&database, pending).await, 0);
    }
    assert_eq!(sum(&database, "windows", "fleet_by_player").await, 2_500);
    assert_eq!(sum(&database, "windows", "arms_by_day").await, 2_500);
}

#[tokio::test]
async fn thousands_of_builds_make_few_totals_and_lose_no_row() {
    let database = Database::temporary().await.unwrap();
    let row = |number: u32| {
        let mut row: Window = window_at(&format!("player-{number}"), 0, yesterday_us());
        // Every tenth player has the released build, whose name sorts last.
        Arc::make_mut(&mut row.subject).build = match number % 10 {
            0 => "z-release".into(),
            _ => format!("dev-{number}"),
        };
        Record::from(row)
    };
    for numbers in [0..1_000, 1_000..2_000] {
        database
            .store(&Vec::from_iter(numbers.map(row)))
            .await
            .unwrap();
        database.fold().await.unwrap();
    }
    assert_eq!(count(&database, "fleet_by_minute").await, 101);
    let released = "fleet_by_minute WHERE build = 'z-release'";
    assert_eq!(sum(&database, "windows", released).await, 200);
    database.forget("player-1999").await.unwrap();
    assert_eq!(sum(&database, "windows", "fleet_by_minute").await, 1_999);
    let others = "fleet_by_minute WHERE build = '(other)'";
    assert_eq!(sum(&database, "windows", others).await, 1_800 - 99 - 1);
}

#[tokio::test]
async fn a_server_that_went_quiet_is_listed_with_the_play_that_it_held() {
    let database = Database::temporary().await.unwrap();
    let report = |started: i64, second: i64, last| {
        Record::from(ServerHealth {
            server: "eu-1".into(),
            time_us: yesterday_us() + second * SECOND_US,
            started_us: Some(yesterday_us() + started * SECOND_US),
            held_us: second as u64,
            last,
            ..ServerHealth::default()
        })
    };
    let reports = [
        report(0, 5, false),
        report(0, 10, false),
        report(20, 25, false),
        report(20, 30, true),
    ];
    database.store(&reports).await.unwrap();
    let held = "SELECT array_agg(held_us) FROM unfinished_servers";
    assert_eq!(value::<Vec<i64>>(&database, held).await, [10]);
    database.store(&[report(0, 12, true)]).await.unwrap();
    assert_eq!(count(&database, "unfinished_servers").await, 0);
}
