use std::sync::Arc;

use slackline_rows::{Exposure, Recording, ShadowScore, Subject, Window};
use slackline_telemetry::{Database, Error, Migrate, query, upkeep};

use crate::support::*;

#[tokio::test]
async fn of_servers_that_migrate_at_once_one_does_and_a_newer_database_is_refused() {
    let database = Database::temporary().await.unwrap();
    let migrations = count(&database, "_sqlx_migrations").await;
    execute(
        &database,
        "DROP SCHEMA public CASCADE; CREATE SCHEMA public",
    )
    .await;
    let servers = (0..4).map(|_| Database::open(database.url()));
    futures_util::future::try_join_all(servers).await.unwrap();
    assert_eq!(count(&database, "_sqlx_migrations").await, migrations);
    assert_eq!(count(&database, "pseudonym_key").await, 1);

    execute(
        &database,
        "INSERT INTO _sqlx_migrations VALUES (999, 'later', now(), true, '', 0)",
    )
    .await;
    for opened in [
        Database::open(database.url()).await,
        Database::open_lazily(database.url()).await,
    ] {
        let error = opened.unwrap_err().to_string();
        assert!(
            error.contains("newer than this Slackline") && error.contains("999"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_newer_schema_is_used_for_as_long_as_its_migrations_only_add() {
    let database = Database::temporary().await.unwrap();
    let later = "ALTER TABLE windows ADD later text NOT NULL DEFAULT '';
        INSERT INTO _sqlx_migrations VALUES (998, 'later', now(), true, '', 0);
        INSERT INTO additive_migrations VALUES (998)";
    execute(&database, later).await;
    let older = Database::open(database.url()).await.unwrap();
    older.store(&windows(0..10)).await.unwrap();
    older.fold().await.unwrap();
    assert_stored(&older, 0..10).await;

    execute(
        &database,
        "INSERT INTO _sqlx_migrations VALUES (999, 'later', now(), true, '', 0)",
    )
    .await;
    let error = Database::open(database.url()).await.unwrap_err();
    assert!(error.to_string().contains("version 999"), "{error}");
}

#[tokio::test]
async fn only_the_fleets_own_processes_upgrade_and_an_earlier_reader_reads_what_they_add() {
    let database = empty_database().await;
    let open = async |migrate| Database::open_with(database.url(), migrate).await;
    let error = open(Migrate::Never).await.unwrap_err();
    assert!(error.to_string().contains("no tables"), "{error}");
    assert_eq!(
        count(&database, "pg_tables WHERE schemaname = 'public'").await,
        0
    );

    install_released_schema(database.pool()).await;
    upkeep::grant_reader(database.pool(), "earlier")
        .await
        .unwrap();
    for migrate in [Migrate::Never, Migrate::IfEmpty] {
        let error = open(migrate).await.unwrap_err();
        assert!(error.to_string().contains("database migrate"), "{error}");
    }
    assert_eq!(count(&database, "_sqlx_migrations").await, 3);

    open(Migrate::Always).await.unwrap();
    let url = format!("{}&user=earlier", database.url());
    let reader = Database::open_with(&url, Migrate::Never).await.unwrap();
    upkeep::status(reader.pool()).await.unwrap();
    assert!(
        sqlx::raw_sql("DELETE FROM jobs")
            .execute(reader.pool())
            .await
            .is_err()
    );
}

#[tokio::test]
async fn rows_for_days_without_partitions_land_in_their_utc_buckets_in_any_time_zone() {
    let first = Database::temporary().await.unwrap();
    let name: String = value(&first, "SELECT current_database()::text").await;
    execute(&first, &format!(
        "ALTER DATABASE {name} SET timezone = 'Pacific/Chatham'; ALTER DATABASE {name} SET datestyle = 'SQL, DMY'"
    ))
    .await;
    // The driver sets a session's zone to UTC, so the writer's own zone is changed by a trigger.
    execute(
        &first,
        "
        CREATE FUNCTION travel() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN SET timezone = 'Pacific/Chatham'; SET datestyle = 'SQL, DMY'; RETURN NULL; END $$;
        CREATE TRIGGER travel BEFORE INSERT ON windows EXECUTE FUNCTION travel()",
    )
    .await;
    let database = Database::open(first.url()).await.unwrap();

    // Around midnight before 2025-04-05, a day on which that zone's clocks go back.
    let midnight = 1_743_811_200 * SECOND_US;
    for (sequence, time) in (0..).zip([
        midnight - 1,
        midnight,
        midnight + DAY_US - 1,
        midnight + DAY_US,
    ]) {
        assert_eq!(
            database
                .store(&[window_at("ann", sequence, time).into()])
                .await
                .unwrap()
                .stored,
            1
        );
    }
    let partitions: Vec<String> = value(
        &database,
        "SELECT array_agg(tableoid::regclass::text ORDER BY time) FROM windows",
    )
    .await;
    assert_eq!(
        partitions,
        [
            "windows_20250404",
            "windows_20250405",
            "windows_20250405",
            "windows_20250406"
        ]
    );

    let mut abroad = database.pool().acquire().await.unwrap();
    sqlx::raw_sql("SET timezone = 'Pacific/Chatham'")
        .execute(&mut *abroad)
        .await
        .unwrap();
    for _before_and_after_folding in 0..2 {
        for (grain, expected) in [
            ("day", vec![(-86_400, 1), (0, 2), (86_400, 1)]),
            ("hour", vec![(-3_600, 1), (0, 1), (82_800, 1), (86_400, 1)]),
        ] {
            let buckets = sqlx::query_as::<_, (i64, i64)>(
                "SELECT extract(epoch FROM bucket)::bigint - 1743811200, sum(windows)::bigint
                 FROM time_totals WHERE grain = $1 AND experiment = '' GROUP BY 1 ORDER BY 1",
            );
            assert_eq!(
                buckets.bind(grain).fetch_all(&mut *abroad).await.unwrap(),
                expected
            );
        }
        sqlx::raw_sql("SELECT fold_totals()")
            .execute(&mut *abroad)
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn retention_drops_old_days_and_keeps_their_totals_for_longer() {
    let database = Database::temporary().await.unwrap();
    let aged =
        |days: u32| window_at("ann", days, yesterday_us() - i64::from(days - 1) * DAY_US).into();
    database
        .store(&[aged(1), aged(9), aged(11), aged(50)])
        .await
        .unwrap();
    let mut keep = upkeep::retention(database.pool()).await.unwrap();
    (keep.windows_days, keep.totals_days) = (10, 5);
    assert!(
        upkeep::set_retention(database.pool(), keep)
            .await
            .unwrap_err()
            .is_bad_input()
    );
    keep.totals_days = 20;
    upkeep::set_retention(database.pool(), keep).await.unwrap();

    let mut connection = database.pool().acquire().await.unwrap();
    assert_eq!(upkeep::expire(&mut connection).await.unwrap(), 2);
    for (rows, ages) in [
        ("player_windows", vec![1, 9]),
        (
            "time_totals WHERE grain = 'minute' AND experiment = ''",
            vec![1, 9],
        ),
        (
            "time_totals WHERE grain = 'day' AND experiment = ''",
            vec![1, 9, 11],
        ),
        (
            "player_totals WHERE grain = 'hour' AND experiment = ''",
            vec![1, 9, 11],
        ),
    ] {
        let kept: Vec<i64> = value(
            &database,
            &format!("SELECT ARRAY(SELECT buffering_us FROM {rows} ORDER BY 1)"),
        )
        .await;
        assert_eq!(kept, ages, "{rows}");
    }
    let status = upkeep::status(database.pool()).await.unwrap();
    assert_eq!((status.windows, status.retention), (2, keep));
}

#[tokio::test]
async fn a_wrong_url_is_refused_at_once_and_never_shows_its_password() {
    for url in [
        "mysql://ann:hunter2@localhost/db",
        "postgres://ann:hunter2@localhost:port/db",
        "",
    ] {
        let error = Database::open_lazily(url).await.unwrap_err();
        assert!(
            error.is_bad_input() && !error.to_string().contains("hunter2"),
            "{error}"
        );
    }
    let database = Database::temporary().await.unwrap();
    let url = format!("{}&dbname=absent&password=hunter2", database.url());
    let error = Database::open_lazily(&url).await.unwrap_err();
    assert!(
        matches!(error, Error::Refused { .. }) && !error.to_string().contains("hunter2"),
        "{error}"
    );
}

#[tokio::test]
async fn rows_keep_their_prediction_rule_and_the_views_fill_in_an_earlier_servers() {
    let database = Database::temporary().await.unwrap();
    let subject = |player, rule: &str, world_policy: &str| {
        Arc::new(Subject {
            predict_when: rule.into(),
            world_policy: world_policy.into(),
            ..subject(player)
        })
    };
    let (late, time) = (subject("ann", "late", "fixed"), yesterday_us());
    let window = |subject, sequence| Window::new(subject, sequence, time, Default::default());
    let records = [
        window(late.clone(), 0).into(),
        window(subject("on an earlier server", "", "fixed"), 1).into(),
        window(subject("on the earlier C library", "", ""), 2).into(),
        Exposure::new(late.clone(), time, late.enrollments[0].clone()).into(),
        ShadowScore::new(late.clone(), 0, time, "acf".into()).into(),
        Recording::new(late, 0, time).into(),
    ];
    assert_eq!(database.store(&records).await.unwrap().stored, 6);

    for (rows, expected) in [
        ("player_windows", "{late,run,NULL}"),
        ("experiment_windows", "{late,run,NULL}"),
        ("exposures", "{late}"),
        ("shadow_scores", "{late}"),
    ] {
        let rules = format!("SELECT array_agg(predict_when ORDER BY sequence)::text FROM {rows}");
        assert_eq!(value::<String>(&database, &rules).await, expected, "{rows}");
    }
    let recordings = query::recordings(database.pool(), &Default::default()).await;
    assert_eq!(recordings.unwrap()[0][0].subject.predict_when, "late");
}
