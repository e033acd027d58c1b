//! What version 1 wrote must always open. The fixtures were made without this code.

use std::{fs, sync::Arc};

use slackline_fleet::{Client, Pipeline};
use slackline_rows::{Record, RecordedPacket, Recording};
use slackline_telemetry::{
    Database,
    query::{self, RecordingFilter},
};

use crate::support::*;

const SEGMENT: &[u8] = include_bytes!("../fixtures/v1.spool");
const LINES: &str = include_str!("../fixtures/v1.jsonl");
const BODY: &[u8] = include_bytes!("../fixtures/v1.recording.zst");

fn spool_with(segment: &[u8]) -> tempfile::TempDir {
    let spool = tempfile::tempdir().unwrap();
    fs::create_dir(spool.path().join("0")).unwrap();
    fs::write(spool.path().join("0/000000000001.spool"), segment).unwrap();
    spool
}

#[tokio::test]
async fn a_version_1_spool_puts_every_field_in_the_column_of_its_name() {
    let database = Database::temporary().await.unwrap();
    // The pipeline also runs retention, which would race with it to drop the fixture's day.
    let keep = "UPDATE retention
        SET windows_days = 36500, recordings_days = 36500, totals_days = 36500";
    execute(&database, keep).await;
    let spool = spool_with(SEGMENT);
    assert_eq!(
        as_array(finish(start(spool.path(), &database), PATIENCE).await),
        [1, 1, 0, 0]
    );

    let records: Vec<serde_json::Value> = LINES
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect();
    let (window, health) = (&records[0]["window"], &records[4]["health"]);
    for (table, prefix, fields) in [
        ("player_windows", "", window),
        ("player_windows", "", &window["subject"]),
        ("player_windows", "", &window["subject"]["enrollments"][0]),
        ("player_windows", "", &window["counters"]),
        ("player_windows", "", &window["decision"]),
        ("exposures", "", &records[1]["exposure"]["enrollment"]),
        ("shadow_scores", "", &records[2]["shadow"]["shadow"]),
        ("shadow_scores", "live_", &records[2]["shadow"]["live"]),
        ("server_health", "", health),
        ("server_health", "rows_", &health["rows"]),
    ] {
        let row: serde_json::Value =
            value(&database, &format!("SELECT to_json(t) FROM {table} t")).await;
        assert_eq!(row["time"], "2026-03-01T12:00:00.000001+00:00");
        for (name, field) in fields.as_object().unwrap() {
            if !field.is_object() && !["time_us", "player", "enrollments"].contains(&&**name) {
                assert_eq!(
                    &row[format!("{prefix}{name}")],
                    field,
                    "{table}.{prefix}{name}"
                );
            }
        }
    }

    let Record::Recording(mut sent) = serde_json::from_value(records[3].clone()).unwrap() else {
        panic!("the fourth record is a recording");
    };
    Arc::make_mut(&mut sent.subject).player =
        query::pseudonym(database.pool(), "zoë").await.unwrap();
    let read = async || {
        query::recordings(database.pool(), &RecordingFilter::default())
            .await
            .unwrap()
    };
    assert_eq!(
        (
            sent.round_trip_us,
            sent.packets[1].arrival_us,
            sent.ticks[0].window_us
        ),
        (Some(41_000), None, Some(400_000))
    );
    assert_eq!(read().await, [[sent.clone()]]);
    sqlx::query("UPDATE recordings SET body = $1")
        .bind(BODY)
        .execute(database.pool())
        .await
        .unwrap();
    assert_eq!(read().await, [[sent]]);
}

#[test]
fn a_spool_of_a_later_version_is_refused_and_left_alone() {
    let mut segment = SEGMENT.to_vec();
    segment[4] = 2;
    let check = crc32fast::hash(&segment[..24]);
    segment[24..28].copy_from_slice(&check.to_le_bytes());
    let spool = spool_with(&segment);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let unused = Client::new(
        &format!("http://{}", listener.local_addr().unwrap()),
        TOKEN,
        None,
    );
    let error = Pipeline::start(spool.path(), unused.unwrap(), quick())
        .err()
        .unwrap()
        .to_string();
    assert!(
        error.contains("has version 2") && error.contains("upgrade"),
        "{error}"
    );
    assert_eq!(fs::read(&segments(spool.path())[0]).unwrap(), segment);
}

#[tokio::test]
async fn recordings_come_back_by_session_newest_first_and_by_filter() {
    let database = Database::temporary().await.unwrap();
    let chunk = |player: &str, session: u64, sequence: u32| {
        let mut subject = subject(player);
        subject.session = session;
        subject
            .enrollments
            .push(slackline_rows::Enrollment::new("second", 1, player, "all"));
        let time = yesterday_us() + (session as i64 * 100 + i64::from(sequence)) * SECOND_US;
        let mut chunk = Recording::new(Arc::new(subject), sequence, time);
        chunk.packets.push(RecordedPacket::new(1, 2, Some(3), 4));
        Record::from(chunk)
    };
    database
        .store(&[
            chunk("ann", 1, 1),
            chunk("bob", 2, 0),
            chunk("ann", 1, 0),
            chunk("ann", 3, 0),
        ])
        .await
        .unwrap();
    let read = async |change: &dyn Fn(&mut RecordingFilter)| {
        let mut filter = RecordingFilter::default();
        change(&mut filter);
        let sessions = query::recordings(database.pool(), &filter).await.unwrap();
        let names = |chunks: &Vec<Recording>| {
            chunks
                .iter()
                .map(|it| (it.subject.session, it.sequence))
                .collect::<Vec<_>>()
        };
        format!("{:?}", sessions.iter().map(names).collect::<Vec<_>>())
    };
    let bob = query::pseudonym(database.pool(), "bob").await.unwrap();
    assert_eq!(
        read(&|_| {}).await,
        "[[(3, 0)], [(2, 0)], [(1, 0), (1, 1)]]"
    );
    assert_eq!(read(&|it| it.sessions = 1).await, "[[(3, 0)]]");
    assert_eq!(
        read(&|it| it.player = Some("ann".into())).await,
        "[[(3, 0)], [(1, 0), (1, 1)]]"
    );
    assert_eq!(
        read(&|it| it.player = Some(bob.clone())).await,
        "[[(2, 0)]]"
    );
    assert_eq!(
        read(&|it| (it.experiment, it.arm) = (Some("second".into()), Some("bob".into()))).await,
        "[[(2, 0)]]"
    );
    assert_eq!(
        read(&|it| (it.experiment, it.arm) = (Some("windows".into()), Some("bob".into()))).await,
        "[]"
    );
}

#[tokio::test]
async fn a_spool_with_a_later_versions_fields_is_stored_by_either_route() {
    let line = lines(&windows(0..1)).replace("\"commands\"", "\"new_counter\":1,\"commands\"");
    let body = zstd::bulk::compress(line.as_bytes(), 1).unwrap();
    let segment = [
        &slackline_rows::frame::Header::new(&body, 1, 0).encode()[..],
        &body,
    ]
    .concat();
    for over_http in [false, true] {
        let (database, spool) = (Database::temporary().await.unwrap(), spool_with(&segment));
        let pipeline = if over_http {
            let client = Client::new(&crate::ingest::serve(&database).await, TOKEN, None);
            Pipeline::start(spool.path(), client.unwrap(), quick()).unwrap()
        } else {
            start(spool.path(), &database)
        };
        assert_eq!(as_array(finish(pipeline, PATIENCE).await), [1, 1, 0, 0]);
        assert_stored(&database, [0]).await;
    }
}
