//! A spool's rows go to their own database and are kept until it has them, whatever lies between.

use std::{fs, path::Path, time::Duration};

use axum::{Router, body::Bytes, http::StatusCode, routing::post};
use slackline_fleet::{Client, Destination, Error, Pipeline};
use slackline_rows::Record;
use slackline_telemetry::Database;
use tempfile::tempdir;

use crate::{
    ingest::{listen, send, serve},
    proxy::{Fault, Proxy},
    support::*,
};

fn client(url: &str) -> Client {
    Client::new(url, TOKEN, None).unwrap()
}

fn open(spool: &Path, destination: impl Destination) -> Result<Pipeline, Error> {
    Pipeline::start(spool, destination, quick())
}

async fn serve_route(route: axum::routing::MethodRouter) -> String {
    let (listener, url) = listen().await;
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/rows", route)).into_future());
    url
}

async fn answering(status: u16, body: &'static str) -> String {
    let status = StatusCode::from_u16(status).unwrap();
    serve_route(post(async move |_: Bytes| (status, body))).await
}

#[track_caller]
fn assert_refused(opened: Result<Pipeline, Error>) {
    let error = opened.err().expect("it was not refused");
    let names_fixes = ["--data", "delete"]
        .iter()
        .all(|fix| error.to_string().contains(fix));
    assert!(matches!(error, Error::Invalid(_)) && names_fixes, "{error}");
}

/// Stores row 0 in `database`, and leaves rows 1 to 9 in the spool through an outage.
async fn leave_rows(spool: &Path, database: &Database) {
    let proxy = Proxy::to(database, Fault::None).await;
    let pipeline = start(spool, &Database::open_lazily(&proxy.url).await.unwrap());
    offer(&pipeline, windows(0..1));
    until("it is stored", || pipeline.counts().stored == 1).await;
    proxy.set(Fault::Down);
    offer(&pipeline, windows(1..10));
    assert_eq!(finish(pipeline, Duration::ZERO).await.waiting, 9);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_answer_but_a_receipt_for_the_whole_batch_empties_the_spool() {
    let empty_receipt =
        r#"{"stored":0,"duplicates":0,"refused":0,"refused_windows":0,"refusals":[]}"#;
    let database = Database::temporary().await.unwrap();
    for (status, body) in [
        (413, ""),
        (400, "{}"),
        (302, ""),
        (204, ""),
        (200, "<html>Sign in</html>"),
        (200, "{}"),
        (200, empty_receipt),
    ] {
        let (spool, url) = (tempdir().unwrap(), answering(status, body).await);
        let pipeline = open(spool.path(), client(&url)).unwrap();
        offer(&pipeline, windows(0..40));
        until("it was tried", || metric(&pipeline, "failures_total") > 0.0).await;
        let counts = finish(pipeline, Duration::ZERO).await;
        assert_eq!(as_array(counts), [40, 0, 40, 0], "{status} {body}");

        let both = format!("{url},{}", serve(&database).await);
        let counts = finish(open(spool.path(), client(&both)).unwrap(), PATIENCE).await;
        assert_eq!(as_array(counts), [40, 40, 0, 0], "{status} {body}");
    }
    assert_stored(&database, 0..40).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_record_that_a_proxy_finds_too_large_is_kept_and_holds_up_no_other() {
    let (database, spool) = (Database::temporary().await.unwrap(), tempdir().unwrap());
    let behind = serve(&database).await;
    let url = serve_route(post(async move |body: Bytes| {
        let text = String::from_utf8(zstd::decode_all(&body[..]).unwrap()).unwrap();
        match text.contains("large") {
            true => Err(StatusCode::PAYLOAD_TOO_LARGE),
            false => Ok(send(&behind, TOKEN, "zstd", body).await.1.to_string()),
        }
    }))
    .await;
    let pipeline = open(spool.path(), client(&url)).unwrap();
    let mut rows: Vec<Record> = vec![window_at("large", 99, yesterday_us()).into()];
    rows.extend(windows(0..5));
    offer(&pipeline, rows);
    until("it was tried", || metric(&pipeline, "failures_total") > 0.0).await;
    let stored = pipeline.counts().stored;
    offer(&pipeline, windows(5..10));
    until("later rows are stored", || {
        pipeline.counts().stored >= stored + 5
    })
    .await;
    let counts = finish(pipeline, Duration::ZERO).await;
    assert!(counts.waiting > 0 && counts.dropped == 0, "{counts:?}");
    assert_stored(&database, 0..10).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_and_experiments_take_the_second_address_when_the_first_is_silent() {
    let (database, spool) = (Database::temporary().await.unwrap(), tempdir().unwrap());
    let (_never_accepts, silent) = listen().await;
    let client = client(&format!("{silent}, {}", serve(&database).await));
    assert!(client.source("s").poll(0, None).await.unwrap().is_some());
    let pipeline = open(spool.path(), client).unwrap();
    offer(&pipeline, windows(0..24));
    assert_eq!(as_array(finish(pipeline, PATIENCE).await), [24, 24, 0, 0]);
    assert_stored(&database, 0..24).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_follow_their_database_to_a_new_address_and_go_to_no_other() {
    let production = Database::temporary().await.unwrap();
    let (staging, spool) = (Database::temporary().await.unwrap(), tempdir().unwrap());
    let spool = spool.path();
    leave_rows(spool, &production).await;
    assert_refused(open(spool, staging.destination()));
    assert_refused(open(spool, client(&serve(&staging).await)));
    let unchecked = open(spool, client(&answering(503, "").await)).err();
    assert!(matches!(unchecked, Some(Error::UncheckedSpool { .. })));

    // Its ingest service is the same destination, and so is the database itself.
    let through_ingest = open(spool, client(&serve(&production).await)).unwrap();
    until("all is stored", || through_ingest.counts().stored == 9).await;
    drop(open(spool, production.destination()).unwrap());
    // An empty spool is still refused while a process uses it, and then goes to whoever comes.
    assert_refused(open(spool, staging.destination()));
    drop(through_ingest);
    drop(open(spool, staging.destination()).unwrap());
    assert_stored(&production, 0..10).await;
    assert_stored(&staging, []).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn another_database_at_the_same_address_gets_old_rows_only_when_the_operator_says_so() {
    let (database, spool) = (Database::temporary().await.unwrap(), tempdir().unwrap());
    let spool = spool.path();
    leave_rows(spool, &database).await;
    // Makes the direct address known to the spool, with the rows left waiting.
    execute(&database, "ALTER TABLE windows RENAME TO hidden").await;
    drop(start(spool, &database));
    execute(&database, "ALTER TABLE hidden RENAME TO windows").await;

    execute(&database, "UPDATE pseudonym_key SET key = sha256(key)").await;
    assert_refused(open(spool, database.destination()));
    fs::remove_file(spool.join("destination")).unwrap();
    assert_eq!(finish(start(spool, &database), PATIENCE).await.stored, 9);
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_for_an_address_that_never_answered_go_to_no_other() {
    let (staging, spool) = (Database::temporary().await.unwrap(), tempdir().unwrap());
    let pipeline = open(spool.path(), client(&answering(503, "").await)).unwrap();
    offer(&pipeline, windows(0..3));
    drop(pipeline);
    assert_refused(open(spool.path(), staging.destination()));
    fs::write(spool.path().join("destination"), "torn").unwrap();
    assert_refused(open(spool.path(), staging.destination()));
    assert_eq!(segments(spool.path()).len(), 1);
}
