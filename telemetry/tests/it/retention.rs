use std::sync::Mutex;

use slackline_rows::{Record, Recording};
use slackline_telemetry::{
    Database, Error,
    control::{Author, Store},
    upkeep,
};

use crate::{ingest::serve, support::*};

/// Its sequence number is its age in days.
fn aged(days: u32) -> Record {
    window_at("ann", days, yesterday_us() - i64::from(days - 1) * DAY_US).into()
}

async fn with_ages(ages: &[u32]) -> Database {
    let database = Database::temporary().await.unwrap();
    for &days in ages {
        assert_eq!(database.store(&[aged(days)]).await.unwrap().stored, 1);
    }
    database
}

async fn expire(database: &Database) -> Result<u64, Error> {
    upkeep::expire(&mut database.pool().acquire().await.unwrap()).await
}

/// The ages of the windows, and of the hourly totals by player.
async fn ages(database: &Database) -> [Vec<i64>; 2] {
    let of = async |rows: &str| {
        value(
            database,
            &format!("SELECT ARRAY(SELECT buffering_us FROM {rows} ORDER BY 1)"),
        )
        .await
    };
    [
        of("player_windows").await,
        of("player_totals WHERE grain = 'hour' AND experiment = ''").await,
    ]
}

#[tokio::test]
async fn a_leap_of_the_clock_deletes_only_what_was_due_before_it() {
    // To the database it is as if both clocks had leapt two years since the last turn.
    let database = with_ages(&[731, 800]).await;
    execute(
        &database,
        "UPDATE retention SET trusted_time = now() - interval '730 days'",
    )
    .await;
    serve(&database).await;
    let has_run = "EXISTS (SELECT FROM jobs WHERE name = 'retention' AND succeeded_at IS NOT NULL)";
    eventually(&database, has_run).await;
    assert_eq!(ages(&database).await, [vec![731], vec![731, 800]]);

    // An operator says that the time is right.
    expire(&database).await.unwrap();
    assert!(ages(&database).await.iter().all(Vec::is_empty));
}

#[tokio::test]
async fn a_running_experiment_keeps_its_totals_and_those_of_the_weeks_before_it() {
    let database = with_ages(&[500]).await;
    for days in [510, 600] {
        let mut earlier = aged(days);
        std::sync::Arc::make_mut(earlier.subject_mut().unwrap())
            .enrollments
            .clear();
        database.store(&[earlier]).await.unwrap();
    }
    let store = Store::new(database.pool().clone());
    let apply = async |file: &str| {
        let change = [crate::control::apply(file)];
        store.change(&change, &Author::new("ada")).await.unwrap();
    };
    apply("[[experiment]]\nname = 'windows'\narm = [{ name = 'a', policy = 'acf' }, { name = 'b', policy = 'psd' }]").await;
    expire(&database).await.unwrap();
    assert_eq!(ages(&database).await, [vec![], vec![500, 510]]);

    execute(&database, "UPDATE stored_phases SET ended_at = now()").await;
    expire(&database).await.unwrap();
    assert!(ages(&database).await.iter().all(Vec::is_empty));
}

#[tokio::test]
async fn a_long_reader_holds_up_only_its_own_table() {
    let database = with_ages(&[1, 500]).await;
    let recording = Recording::new(subject("ann").into(), 0, yesterday_us() - 20 * DAY_US);
    database.store(&[recording.into()]).await.unwrap();
    let mut reader = database.pool().begin().await.unwrap();
    sqlx::raw_sql("SELECT count(*) FROM player_windows")
        .execute(&mut *reader)
        .await
        .unwrap();

    let error = expire(&database).await.unwrap_err();
    assert!(
        matches!(&error, Error::Blocked(table) if table == "windows"),
        "{error}"
    );
    assert_eq!(ages(&database).await, [vec![1, 500], vec![1]]);
    assert_eq!(count(&database, "recordings").await, 0);
    reader.rollback().await.unwrap();
    assert_eq!(expire(&database).await.unwrap(), 1);
}

#[tokio::test]
async fn no_statement_deletes_more_than_a_piece() {
    let database = Database::temporary().await.unwrap();
    execute(
        &database,
        "INSERT INTO set_aside SELECT int4send(n), now() - n % 2 * interval '40 days', NULL, repeat('x', 1000)
         FROM generate_series(1, 10000) n;
         CREATE TABLE pieces (deleted bigint);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
         $$ BEGIN INSERT INTO pieces SELECT count(*) FROM gone; RETURN NULL; END $$;
         CREATE TRIGGER note AFTER DELETE ON set_aside REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note()",
    )
    .await;
    expire(&database).await.unwrap();
    assert_eq!(count(&database, "set_aside").await, 5_000);
    assert!(value::<i64>(&database, "SELECT max(deleted) FROM pieces").await < 1_000);
}

#[tokio::test]
async fn once_an_archive_is_kept_no_day_goes_before_it_is_archived() {
    let database = with_ages(&[1, 40, 50, 60]).await;
    let seen = Mutex::new(Vec::new());
    let archive = async |fails_at: i64| {
        let seen = &seen;
        let write = move |_, day: chrono::NaiveDate| async move {
            let start = day
                .and_time(Default::default())
                .and_utc()
                .timestamp_micros();
            let age = (yesterday_us() - start) / DAY_US + 1;
            seen.lock().unwrap().push(age);
            (age != fails_at)
                .then_some(())
                .ok_or("the disk is full".to_owned())
        };
        upkeep::archive(database.pool(), write).await
    };
    let error = archive(50).await.unwrap_err();
    assert!(error.to_string().contains("the disk is full"), "{error}");
    expire(&database).await.unwrap();
    assert_eq!(ages(&database).await[0], [1, 40, 50]);

    assert_eq!(archive(0).await.unwrap(), 2);
    assert_eq!(*seen.lock().unwrap(), [60, 50, 50, 40]);
    expire(&database).await.unwrap();
    assert_eq!(ages(&database).await[0], [1]);
}
