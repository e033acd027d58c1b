use std::{io::Cursor, sync::Arc};

use polars::prelude::{ArrowDataType, ChunkAgg, ParquetReader, SerReader};
use slackline_rows::{Counters, Enrollment, Subject, Window};
use slackline_telemetry::Database;

use super::*;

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
            "SELECT count(*) FROM information_schema.columns WHERE table_name = $1 AND column_name <> 'key'",
        );
        assert_eq!(
            frame.width() as i64,
            width.bind(table).fetch_one(database.pool()).await.unwrap()
        );
    }
}
