use std::{fs::OpenOptions, time::Duration};

use slackline_fleet::Pipeline;
use slackline_telemetry::Database;

use crate::{
    proxy::{Fault, Proxy},
    support::*,
};

#[tokio::test]
#[ignore = "a helper that another test starts"]
async fn spool_five_frames_of_one_row() {
    let Some((spool, url)) = Helper::arguments() else {
        return;
    };
    let pipeline = start(&spool, &Database::open_lazily(&url).await.unwrap());
    for row in 0..5 {
        let before = metric(&pipeline, "spool_bytes");
        offer(&pipeline, windows(row..row + 1));
        until("it is flushed", || {
            metric(&pipeline, "spool_bytes") > before
        })
        .await;
    }
    Helper::ready("");
}

#[tokio::test(flavor = "multi_thread")]
async fn after_sigkill_and_a_torn_last_record_all_that_was_flushed_arrives() {
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let proxy = Proxy::to(&database, Fault::Down).await;
    drop(Helper::start(
        "",
        "crashes::spool_five_frames_of_one_row",
        spool.path(),
        &proxy.url,
    ));
    let last = OpenOptions::new()
        .write(true)
        .open(segments(spool.path()).pop().unwrap())
        .unwrap();
    last.set_len(last.metadata().unwrap().len() - 9).unwrap();

    proxy.set(Fault::None);
    let pipeline = start(spool.path(), &Database::open(&proxy.url).await.unwrap());
    assert_eq!(pipeline.recovered(), 5);
    offer(&pipeline, windows(5..8));
    until("all is done", || pipeline.counts().waiting == 0).await;
    assert_eq!(
        metric(
            &pipeline,
            r#"dropped_total{kind="window",reason="damaged"}"#
        ),
        1.0
    );
    assert_eq!(as_array(finish(pipeline, PATIENCE).await), [8, 7, 0, 1]);
    assert_stored(&database, [0, 1, 2, 3, 5, 6, 7]).await;
}

#[tokio::test]
async fn servers_share_a_spool_folder_and_the_next_one_delivers_what_they_all_left() {
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let proxy = Proxy::to(&database, Fault::Down).await;
    let far = Database::open_lazily(&proxy.url).await.unwrap();
    let first = start(spool.path(), &far);
    offer(&first, windows(0..10));
    until("it is flushed", || metric(&first, "spool_bytes") > 0.0).await;
    let second = start(spool.path(), &far);
    assert_eq!(second.recovered(), 0);
    offer(&second, windows(10..20));
    drop((first, second));

    proxy.set(Fault::None);
    assert_eq!(
        as_array(finish(start(spool.path(), &far), PATIENCE).await),
        [20, 20, 0, 0]
    );
    assert_stored(&database, 0..20).await;
}

#[tokio::test]
#[ignore = "a helper that another test starts"]
async fn send_a_hundred_rows() {
    let Some((spool, url)) = Helper::arguments() else {
        return;
    };
    let (database, patience) = match Database::open(&url).await {
        Ok(database) => (database, PATIENCE),
        Err(_) => (Database::open_lazily(&url).await.unwrap(), Duration::ZERO),
    };
    let pipeline = Pipeline::start(&spool, database.destination(), quick()).unwrap();
    offer(&pipeline, windows(0..100));
    Helper::ready(&format!("{:?}", as_array(finish(pipeline, patience).await)));
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_full_disk_rows_still_reach_a_database_that_is_up_and_are_else_counted_as_dropped() {
    const NO_ROOM: &str = "trap '' XFSZ; ulimit -f 0";
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let proxy = Proxy::to(&database, Fault::Down).await;
    let run = || {
        Helper::start(
            NO_ROOM,
            "crashes::send_a_hundred_rows",
            spool.path(),
            &proxy.url,
        )
        .1
    };
    assert_eq!(run(), "[100, 0, 0, 100]");
    assert!(segments(spool.path()).is_empty());
    proxy.set(Fault::None);
    assert_eq!(run(), "[100, 100, 0, 0]");
    assert_stored(&database, 0..100).await;
}
