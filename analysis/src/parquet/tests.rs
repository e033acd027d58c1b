use std::{fs, io::Cursor, sync::Arc};

use chrono::{DateTime, NaiveDate};
use polars::prelude::{ArrowDataType, ChunkAgg, DataFrame, ParquetReader, SerReader};
use slackline_rows::{Counters, Enrollment, Subject, Window};
use slackline_telemetry::{Database, upkeep};

use super::{Archive, Export, export::PHASES, portable, tables};

const NOON_US: i64 = 1_772_366_400_000_000;

async fn read(database: &Database, export: &Export) -> DataFrame {
    let mut file = Vec::new();
    let count = export.write(database.pool(), &mut file).await.unwrap();
    let types = portable::stated_types(&file);
    assert!(types.contains(&ArrowDataType::LargeUtf8) && !types.contains(&ArrowDataType::Utf8View));
    let frame = ParquetReader::new(Cursor::new(file)).finish().unwrap();
    assert_eq!(frame.height() as u64, count);
    frame
}

#[tokio::test]
async fn an_export_holds_the_chosen_rows_with_their_types() {
    let database = Database::temporary().await.unwrap();
    let window = |number: u32| {
        let mut enrollments = vec![Enrollment::new("first", 1, "=arm, \"é\"", "all")];
        if number >= 4 {
            enrollments.push(Enrollment::new("second", 1, "b", "all"));
        }
        let subject = Subject {
            player: format!("player{}", number % 2),
            enrollments,
            ..Subject::default()
        };
        let mut counters = Counters::default();
        counters.count_on_time(2_000 * i64::from(number));
        Window::new(
            Arc::new(subject),
            number,
            NOON_US + i64::from(number),
            counters,
        )
        .into()
    };
    database
        .store(&(0..6).rev().map(window).collect::<Vec<_>>())
        .await
        .unwrap();

    let all = Export {
        table: "player_windows".into(),
        ..Export::default()
    };
    let frame = read(&database, &all).await;
    let column = |name| frame.column(name).unwrap();
    assert_eq!(column("buffering_us").i64().unwrap().sum(), Some(30_000));
    assert_eq!(column("arm").str().unwrap().get(0), Some("=arm, \"é\""));
    assert_eq!(
        column("time").datetime().unwrap().physical().get(5),
        Some(NOON_US + 5)
    );
    assert_eq!(column("risk").null_count(), 6);
    let bins = column("histogram")
        .list()
        .unwrap()
        .get_as_series(3)
        .unwrap();
    assert_eq!((bins.len(), bins.i64().unwrap().get(3)), (48, Some(1)));

    let at = |us| DateTime::from_timestamp_micros(NOON_US + us);
    for (export, rows) in [
        (
            Export {
                since: at(1),
                until: at(3),
                ..all.clone()
            },
            2,
        ),
        (
            Export {
                experiment: Some("second".into()),
                ..all.clone()
            },
            2,
        ),
        (
            Export {
                player: Some("player1".into()),
                ..all.clone()
            },
            3,
        ),
        (
            Export {
                player: Some("nobody".into()),
                ..all.clone()
            },
            0,
        ),
        (
            Export {
                table: "experiment_windows".into(),
                ..all.clone()
            },
            8,
        ),
    ] {
        assert_eq!(read(&database, &export).await.height(), rows, "{export:?}");
    }

    for table in tables().filter(|table| *table != PHASES) {
        let frame = read(
            &database,
            &Export {
                table: table.into(),
                ..all.clone()
            },
        )
        .await;
        let width = sqlx::query_scalar::<_, i64>(
            "SELECT count(*) FROM information_schema.columns WHERE table_name = $1 AND data_type <> 'bytea'",
        );
        assert_eq!(
            frame.width() as i64,
            width.bind(table).fetch_one(database.pool()).await.unwrap()
        );
    }
}

#[tokio::test]
async fn a_day_is_deleted_only_once_it_is_archived_and_an_export_then_misses_it() {
    let (database, folder) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let (pool, archive) = (database.pool(), Archive::open(folder.path()).unwrap());
    let window = |number: u32| {
        let subject = Subject {
            player: "ann".into(),
            ..Subject::default()
        };
        let time_us = NOON_US + i64::from(number / 3) * 86_400_000_000;
        Window::new(Arc::new(subject), number, time_us, Counters::default()).into()
    };
    database
        .store(&Vec::from_iter((0..5).map(window)))
        .await
        .unwrap();
    let all = Export {
        table: "player_windows".into(),
        ..Export::default()
    };
    let archive_and_expire = async || {
        let days = upkeep::archive(pool, |pool, day| archive.write_day(pool, day)).await;
        database.fold().await.unwrap();
        upkeep::expire(&mut pool.acquire().await.unwrap())
            .await
            .unwrap();
        (days.ok(), read(&database, &all).await.height())
    };
    let archived = || {
        let files = fs::read_dir(folder.path().join("player_windows")).unwrap();
        let mut files = Vec::from_iter(files.map(|it| it.unwrap().path()));
        files.sort();
        let rows = |path| {
            ParquetReader::new(fs::File::open(path).unwrap())
                .num_rows()
                .unwrap()
        };
        Vec::from_iter(files.into_iter().map(rows))
    };

    fs::remove_dir(folder.path().join("outcomes")).unwrap();
    assert_eq!(
        (archive_and_expire().await, archived()),
        ((None, 5), vec![])
    );
    assert_eq!(all.last_expired_day(pool).await.unwrap(), None);

    fs::create_dir(folder.path().join("outcomes")).unwrap();
    assert_eq!(
        (archive_and_expire().await, archived()),
        ((Some(2), 0), vec![3, 2])
    );
    assert_eq!(
        (archive_and_expire().await, archived()),
        ((Some(0), 0), vec![3, 2])
    );
    let last = all.last_expired_day(pool).await.unwrap();
    assert_eq!(last, NaiveDate::from_ymd_opt(2026, 3, 2));
    let since = DateTime::from_timestamp_micros(NOON_US + 36 * 3_600_000_000);
    assert_eq!(
        Export { since, ..all }
            .last_expired_day(pool)
            .await
            .unwrap(),
        None
    );
}
