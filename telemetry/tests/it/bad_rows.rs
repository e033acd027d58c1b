use std::sync::Arc;

use slackline_rows::LastDecision;
use slackline_telemetry::Database;

use crate::support::*;

#[tokio::test]
async fn a_nan_a_nul_or_an_overlong_name_is_repaired_and_the_batch_goes_on() {
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let mut rows: Vec<_> = (0..6).map(window).collect();
    let decision = LastDecision {
        risk: Some(f32::NAN),
        target_us: 7,
        ..LastDecision::default()
    };
    rows[1].decision = Some(decision);
    Arc::make_mut(&mut rows[2].subject).region = "e\0u".into();
    Arc::make_mut(&mut rows[3].subject).build = "é".repeat(500_000);
    Arc::make_mut(&mut rows[4].subject).enrollments[0].arm = "\\N\t'\"\n\\.".into();

    let pipeline = start(spool.path(), &database);
    offer(&pipeline, rows.into_iter().map(Into::into).collect());
    assert_eq!(as_array(finish(pipeline, PATIENCE).await), [6, 6, 0, 0]);
    assert_stored(&database, 0..6).await;
    let text = async |column: &str, sequence: u32| -> String {
        value(
            &database,
            &format!("SELECT {column} FROM player_windows WHERE sequence = {sequence}"),
        )
        .await
    };
    assert_eq!(text("concat(target_us, risk)", 1).await, "7");
    assert_eq!(text("region", 2).await, "e\u{fffd}u");
    assert_eq!(text("build", 3).await, "é".repeat(128));
    assert_eq!(text("arm", 4).await, "\\N\t'\"\n\\.");
}

#[tokio::test]
async fn a_row_that_cannot_be_repaired_is_set_aside_with_its_reason_and_the_queue_goes_on() {
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    // Stands for any objection of Postgres's that our own checks do not foresee.
    execute(
        &database,
        "ALTER TABLE windows ADD CONSTRAINT unlucky CHECK (sequence <> 13)",
    )
    .await;
    let mut rows: Vec<_> = (0..20).map(window).collect();
    rows[3].time_us /= 1_000;
    rows[5].counters.predicted = 2;
    rows[7].counters.buffering_us = u64::MAX;

    let pipeline = start(spool.path(), &database);
    offer(&pipeline, rows.into_iter().map(Into::into).collect());
    until("the batch is done", || pipeline.counts().waiting == 0).await;
    assert_eq!(
        metric(
            &pipeline,
            r#"dropped_total{kind="window",reason="refused"}"#
        ),
        4.0
    );
    offer(&pipeline, windows(20..25));
    assert_eq!(as_array(finish(pipeline, PATIENCE).await), [25, 21, 0, 4]);

    assert_stored(
        &database,
        (0..25).filter(|row| ![3, 5, 7, 13].contains(row)),
    )
    .await;
    for (player, reason) in [
        (3, "expected microseconds"),
        (5, "more than all 1"),
        (7, "buffering_us is"),
        (3, "unlucky"),
    ] {
        let rows = format!(
            "set_aside WHERE player = pseudonym('player-{player}') AND reason LIKE '%{reason}%'"
        );
        assert_eq!(count(&database, &rows).await, 1, "{reason}");
    }
    assert_eq!(
        count(&database, "set_aside s WHERE s::text LIKE '%player-%'").await,
        0
    );
}

#[tokio::test]
async fn the_largest_values_that_pass_the_checks_fit_every_index_and_sum() {
    let database = Database::temporary().await.unwrap();
    // Text that does not compress, since an index entry's limit is on the compressed size.
    let mut state = 1_u32;
    let mut name = || -> String {
        let mut letter = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            char::from(33 + (state >> 24) as u8 % 94)
        };
        (0..256).map(|_| letter()).collect()
    };
    let mut row = window(0);
    let subject = Arc::make_mut(&mut row.subject);
    subject.session = u64::MAX;
    subject.enrollments = (0..8)
        .map(|_| slackline_rows::Enrollment::new(name(), i32::MAX as u32, name(), name()))
        .collect();
    (
        subject.server,
        subject.match_id,
        subject.platform,
        subject.region,
    ) = (name(), name(), name(), name());
    (subject.connection, subject.build, subject.policy) = (name(), name(), name());
    (row.sequence, row.counters.packets, row.counters.commands) = (u32::MAX, u32::MAX, 86_400_000);

    assert_eq!(database.store(&[row.into()]).await.unwrap().stored, 1);
    database.fold().await.unwrap();
    assert_eq!(
        count(&database, "time_totals WHERE packets = 4294967295").await,
        9 * 3
    );
}

#[tokio::test]
async fn a_row_over_a_day_ahead_is_set_aside() {
    let database = Database::temporary().await.unwrap();
    let ahead =
        |days: u32| window_at("ann", days, yesterday_us() + i64::from(days + 1) * DAY_US).into();
    let receipt = database
        .store(&[ahead(1), ahead(3), ahead(500)])
        .await
        .unwrap();
    assert_eq!((receipt.stored, receipt.refused), (1, 2));
    assert!(receipt.refusals[0].reason.contains("over a day ahead"));
    assert_stored(&database, [1]).await;
}
