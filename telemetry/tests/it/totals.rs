//! The roll-ups against sums worked out here, from the rows that were sent.

use std::{collections::BTreeMap, sync::Arc};

use chrono::DateTime;
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use slackline_rows::{Counters, Enrollment, Histogram, Record, ShadowScore, Window};
use slackline_telemetry::Database;
use sqlx::{AssertSqlSafe, types::Json};

use crate::support::*;

const HOUR_US: i64 = 3_600 * SECOND_US;

/// Four hours around a midnight, in no order, with every counter different.
fn random_windows() -> Vec<Window> {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut below = move |end: u64| random.next_u64() % end;
    let start = yesterday_us() - 2 * HOUR_US;
    let window = |sequence| {
        let mut fields = serde_json::to_value(Counters::default()).unwrap();
        let numbers = fields
            .as_object_mut()
            .unwrap()
            .values_mut()
            .filter(|it| it.is_number());
        numbers.for_each(|number| *number = below(1_000).into());
        let mut counters: Counters = serde_json::from_value(fields).unwrap();
        counters.commands += counters.starved();
        (0..20).for_each(|_| counters.count_on_time(below(600_000) as i64));

        let mut subject = subject(&format!("player-{}", below(7)));
        subject.platform = format!("platform-{}", below(2));
        subject.enrollments.push(Enrollment::new(
            "second",
            2,
            format!("arm-{}", below(2)),
            "all",
        ));
        subject.enrollments.truncate(below(3) as usize);
        Window::new(
            Arc::new(subject),
            sequence,
            start + below(4 * HOUR_US as u64) as i64,
            counters,
        )
    };
    (0..600).map(window).collect()
}

type Sums = BTreeMap<String, Counters>;

/// Sums `rows` by what `key` makes of each with each of its (experiment, arm).
fn expected(rows: &[Window], key: impl Fn(&Window, &str, &str) -> Option<String>) -> Sums {
    let mut sums = Sums::new();
    for row in rows {
        let places = row
            .subject
            .enrollments
            .iter()
            .map(|it| (&*it.experiment, &*it.arm));
        for key in places
            .chain([("", "")])
            .filter_map(|(experiment, arm)| key(row, experiment, arm))
        {
            sums.entry(key).or_default().merge(&row.counters);
        }
    }
    sums
}

async fn stored(database: &Database, key: &str, rows: &str) -> Sums {
    let sql = format!("SELECT concat_ws(' ', {key}), to_json(t) FROM (SELECT * FROM {rows}) t");
    let rows = sqlx::query_as::<_, (String, Json<Counters>)>(AssertSqlSafe(sql));
    let mut sums = Sums::new();
    for (key, counters) in rows.fetch_all(database.pool()).await.unwrap() {
        sums.entry(key).or_default().merge(&counters);
    }
    sums
}

async fn assert_exact(database: &Database, rows: &[Window]) {
    for (grain, width) in [("minute", 60), ("hour", 3_600), ("day", 86_400)] {
        let sums = expected(rows, |row, experiment, arm| {
            let bucket = row.time_us / SECOND_US / width * width;
            Some(format!(
                "{bucket} {experiment} {arm} {}",
                row.subject.platform
            ))
        });
        let key = "extract(epoch FROM bucket)::bigint, experiment, arm, platform";
        let totals = format!("time_totals WHERE grain = '{grain}'");
        assert!(stored(database, key, &totals).await == sums, "by {grain}");
    }

    let names: Vec<String> = value(
        database,
        "SELECT array_agg(pseudonym('player-' || n) ORDER BY n) FROM generate_series(0, 6) n",
    )
    .await;
    let midnight = yesterday_us();
    for (since, until) in [
        (-9.0, 9.0),
        (-1.0, 1.0),
        (-1.3, 0.7),
        (0.2, 0.4),
        (-0.1, 0.1),
        (5.0, 6.0),
    ] {
        let [since, until] = [since, until].map(|hours| midnight + (hours * HOUR_US as f64) as i64);
        let mut sums = expected(rows, |row, experiment, arm| {
            let name = &names[row.subject.player["player-".len()..]
                .parse::<usize>()
                .unwrap()];
            (experiment == "second" && (since..until).contains(&row.time_us))
                .then(|| format!("{name} {arm}"))
        });
        sums.values_mut()
            .for_each(|sum| sum.histogram = Histogram::default());
        let [since, until] = [since, until].map(|us| DateTime::from_timestamp_micros(us).unwrap());
        let totals = format!("player_totals_between('second', '{since}', '{until}')");
        assert!(
            stored(database, "player, arm", &totals).await == sums,
            "from {since} to {until}"
        );
    }
}

#[tokio::test]
async fn totals_stay_exact_through_late_rows_repeats_folds_and_a_deleted_player() {
    let database = Database::temporary().await.unwrap();
    let mut rows = random_windows();
    let records: Vec<Record> = rows.iter().cloned().map(Into::into).collect();
    database.store(&records[..300]).await.unwrap();
    assert_exact(&database, &rows[..300]).await;
    database.fold().await.unwrap();
    assert_exact(&database, &rows[..300]).await;

    database.store(&records[200..]).await.unwrap();
    assert_exact(&database, &rows).await;
    rows.retain(|row| row.subject.player != "player-3");
    assert_eq!(
        database.forget("player-3").await.unwrap(),
        600 - rows.len() as u64
    );
    assert_exact(&database, &rows).await;
}

#[tokio::test]
async fn a_percentile_of_merged_histograms_is_within_a_bin_of_the_sorted_values() {
    let database = Database::temporary().await.unwrap();
    let buffering_us = |command: i64| command * command * 4 / 10;
    let mut rows: Vec<_> = (0..10).map(window).collect();
    rows.iter_mut()
        .for_each(|row| row.counters = Counters::default());
    for command in 0..1_000 {
        rows[command as usize % 10]
            .counters
            .count_on_time(buffering_us(command));
    }
    database
        .store(&rows.into_iter().map(Into::into).collect::<Vec<_>>())
        .await
        .unwrap();
    for rank in [100, 500, 950, 990] {
        let (share, exact) = (rank as f64 / 1_000.0, buffering_us(rank) as f64 / 1_000.0);
        let sql = format!(
            "SELECT histogram_percentile(histogram_sum(histogram), {share}) FROM player_windows"
        );
        let in_sql: f64 = value(&database, &sql).await;
        // The values end halfway through the bin from 384 to 416 ms, and fill the others evenly.
        let limit = if exact < 384.0 { 1.0 } else { 16.0 };
        assert!((in_sql - exact).abs() < limit, "{in_sql} for {exact}");
    }
}

#[tokio::test]
async fn shadow_scores_are_summed_once_beside_the_live_ones() {
    let database = Database::temporary().await.unwrap();
    let score = |sequence: u32| {
        let mut score = ShadowScore::new(
            Arc::new(subject("ann")),
            sequence,
            yesterday_us(),
            "acf".into(),
        );
        score.shadow.count_on_time(3);
        score.live.count_predicted();
        Record::from(score)
    };
    database.store(&[score(0), score(1)]).await.unwrap();
    database.store(&[score(1), score(2)]).await.unwrap();
    let sums = "SELECT ARRAY[windows, buffering_us, predicted, live_buffering_us, live_predicted]
                FROM shadow_totals WHERE experiment = 'windows'";
    assert_eq!(value::<Vec<i64>>(&database, sums).await, [3, 9, 0, 0, 3]);
}
