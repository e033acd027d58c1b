use std::{io::Write, time::Duration};

use axum::{Router, body::Bytes, extract::DefaultBodyLimit, http::HeaderMap, routing::post};
use serde_json::{Value, json};
use slackline_fleet::{Client, Pipeline};
use slackline_telemetry::Database;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    proxy::{Fault, Proxy},
    support::*,
};

pub async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/rows", listener.local_addr().unwrap());
    (listener, url)
}

pub async fn serve(database: &Database) -> String {
    let (listener, url) = listen().await;
    let tokens = ["the-token-being-replaced", TOKEN].map(|token| token.parse().unwrap());
    let stop = CancellationToken::new();
    tokio::spawn(slackline_telemetry::ingest::serve(
        listener,
        database.clone(),
        tokens.into(),
        stop,
    ));
    url
}

pub async fn send(
    url: &str,
    token: &str,
    encoding: &str,
    body: impl Into<Vec<u8>>,
) -> (u16, Value) {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None);
    let request = (config.build().new_agent().post(url))
        .header("authorization", format!("Bearer {token}"))
        .header("content-encoding", encoding);
    let body = body.into();
    let exchange = move || {
        let mut response = request.send(&body[..]).unwrap();
        (
            response.status().as_u16(),
            response.body_mut().read_json().unwrap(),
        )
    };
    tokio::task::spawn_blocking(exchange).await.unwrap()
}

#[tokio::test]
async fn the_route_needs_a_token_and_a_repeated_request_stores_nothing_twice() {
    let database = Database::temporary().await.unwrap();
    let (url, body) = (serve(&database).await, lines(&windows(0..3)));
    for token in ["", "wrong", &TOKEN[1..], &format!("{TOKEN}x")] {
        assert_eq!(send(&url, token, "identity", &*body).await.0, 401);
    }
    assert_stored(&database, []).await;

    let receipt = |stored: u32, duplicates: u32| {
        (
            200,
            json!({"stored": stored, "duplicates": duplicates, "refused": 0, "refused_windows": 0, "refusals": []}),
        )
    };
    assert_eq!(send(&url, TOKEN, "identity", &*body).await, receipt(3, 0));
    let from_windows = format!(
        "\u{feff}{}\r\n",
        lines(&windows(0..4)).replace('\n', "\r\n")
    );
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(from_windows.as_bytes()).unwrap();
    assert_eq!(
        send(&url, TOKEN, "gzip", gzip.finish().unwrap()).await,
        receipt(1, 3)
    );
    assert_stored(&database, 0..4).await;
}

#[tokio::test]
async fn a_bad_line_is_refused_by_number_and_a_bad_body_as_a_whole() {
    let database = Database::temporary().await.unwrap();
    let url = serve(&database).await;
    let good = |row: u32| lines(&windows(row..row + 1));
    let numeric_id = good(1).replace("\"player-1\"", "76561198000000001");
    let not_a_number = good(2).replace("\"played_us\":0", "\"played_us\":NaN");
    let body = [
        good(0),
        numeric_id,
        not_a_number,
        "\"203.0.113.9\"\n".into(),
        good(3),
    ]
    .concat();
    for _twice in 0..2 {
        let (status, receipt) = send(&url, TOKEN, "identity", &*body).await;
        let refused: Vec<_> = receipt["refusals"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["line"])
            .collect();
        assert_eq!(
            (status, json!(refused), &receipt["refused_windows"]),
            (200, json!([2, 3, 4]), &json!(2))
        );
    }
    assert_eq!(count(&database, "set_aside").await, 3);
    assert_eq!(
        count(
            &database,
            "set_aside s WHERE s::text ~ '76561198|203.0.113'"
        )
        .await,
        0
    );

    let huge = zstd::bulk::compress(&vec![b' '; (32 << 20) + 1], 1).unwrap();
    for (encoding, body, status) in [
        ("zstd", huge, 413),
        (
            "zstd",
            zstd::bulk::compress(&b"x\n".repeat(100_001), 1).unwrap(),
            413,
        ),
        ("zstd", good(4).into_bytes(), 400),
        ("identity", b"hello".to_vec(), 400),
        ("identity", b"player,commands\nann,312\n".to_vec(), 400),
        ("identity", b"{'window': {}}\n".to_vec(), 400),
        ("identity", b"{\"window\": \"Z\xfcrich\"}".to_vec(), 400),
        ("identity", good(4).as_bytes()[..50].to_vec(), 400),
        ("br", good(4).into_bytes(), 415),
        ("identity", serde_json::to_vec(&windows(4..6)).unwrap(), 400),
        (
            "identity",
            serde_json::to_vec_pretty(&windows(4..5)[0]).unwrap(),
            400,
        ),
        (
            "identity",
            good(4).encode_utf16().flat_map(u16::to_le_bytes).collect(),
            400,
        ),
    ] {
        assert_eq!(send(&url, TOKEN, encoding, body).await.0, status);
    }
    assert_stored(&database, [0, 3]).await;
}

#[tokio::test]
async fn a_server_without_credentials_keeps_its_rows_through_a_wrong_token_and_an_outage() {
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let proxy = Proxy::to(&database, Fault::Down).await;
    let url = serve(&Database::open_lazily(&proxy.url).await.unwrap()).await;
    let start = |token| {
        Pipeline::start(
            spool.path(),
            Client::new(&url, token, None).unwrap(),
            quick(),
        )
        .unwrap()
    };

    let pipeline = start("not-the-token-at-all");
    offer(&pipeline, windows(0..200));
    until("it was turned away", || {
        metric(&pipeline, "failures_total") > 0.0
    })
    .await;
    assert_eq!(
        as_array(finish(pipeline, Duration::ZERO).await),
        [200, 0, 200, 0]
    );

    let pipeline = start(TOKEN);
    offer(&pipeline, vec![window_at("ann", 200, 0).into()]);
    until("it was told to retry", || {
        metric(&pipeline, "failures_total") > 0.0
    })
    .await;
    proxy.set(Fault::CutAfterCommit);
    assert_eq!(as_array(finish(pipeline, PATIENCE).await), [201, 200, 0, 1]);
    assert_stored(&database, 0..200).await;
}

#[tokio::test]
async fn behind_a_proxy_with_a_small_limit_batches_are_split() {
    let (database, spool) = (
        Database::temporary().await.unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let behind = serve(&database).await;
    let forward = async move |headers: HeaderMap, body: Bytes| {
        let encoding = headers["content-encoding"].to_str().unwrap();
        send(&behind, TOKEN, encoding, body).await.1.to_string()
    };
    let front = Router::new()
        .route("/v1/rows", post(forward))
        .layer(DefaultBodyLimit::max(1_000));
    let (listener, url) = listen().await;
    tokio::spawn(axum::serve(listener, front).into_future());

    let mut limits = quick();
    limits.flush_interval = PATIENCE;
    let pipeline = Pipeline::start(
        spool.path(),
        Client::new(&url, TOKEN, None).unwrap(),
        limits,
    )
    .unwrap();
    let rows = windows(0..300);
    assert!(
        zstd::bulk::compress(lines(&rows).as_bytes(), 1)
            .unwrap()
            .len()
            > 1_000
    );
    offer(&pipeline, rows);
    assert_eq!(as_array(finish(pipeline, PATIENCE).await), [300, 300, 0, 0]);
    assert_stored(&database, 0..300).await;
}

#[tokio::test]
async fn an_unknown_key_is_refused_by_name_at_any_depth() {
    let database = Database::temporary().await.unwrap();
    let url = serve(&database).await;
    let mut objects = 0;
    for line in include_str!("../fixtures/v1.jsonl").lines() {
        for (at, _) in line.match_indices('{').skip(1) {
            let body = format!(r#"{}"extrapolatd":2,{}"#, &line[..=at], &line[at + 1..]);
            let receipt = send(&url, TOKEN, "identity", body).await.1;
            let reason = receipt["refusals"][0]["reason"].as_str().unwrap();
            assert!(
                receipt["stored"] == 0 && reason.starts_with(r#"unknown key "extrapolatd" in "#),
                "{receipt}"
            );
            objects += 1;
        }
        assert_eq!(send(&url, TOKEN, "identity", line).await.1["stored"], 1);
    }
    assert!(objects > 20);
    assert_eq!(
        count(&database, "set_aside WHERE reason LIKE 'unknown key%'").await,
        5
    );
    assert_eq!(
        send(&url, TOKEN, "identity", lines(&windows(0..1))).await.1["stored"],
        1
    );
}

#[tokio::test]
async fn many_servers_small_batches_share_transactions_and_each_gets_its_own_receipt() {
    let database = Database::temporary().await.unwrap();
    let url = serve(&database).await;
    let client = Client::new(url.trim_end_matches("/v1/rows"), TOKEN, None).unwrap();
    let send_all = async |batches: Vec<Vec<slackline_rows::Record>>| {
        let deliver =
            |rows: &Vec<_>| slackline_fleet::Destination::deliver(&client, lines(rows).into());
        let receipts = futures_util::future::try_join_all(batches.iter().map(deliver)).await;
        let receipts = receipts.unwrap().into_iter();
        Vec::from_iter(receipts.map(|it| [it.stored, it.duplicates, it.refused]))
    };
    let pairs = |numbers: std::ops::Range<u32>| {
        let row = |it| window_at(&format!("player-{it}"), it, yesterday_us()).into();
        Vec::from_iter(numbers.map(|it| vec![row(2 * it), row(2 * it + 1)]))
    };
    assert_eq!(send_all(pairs(0..40)).await, [[2, 0, 0]; 40]);
    let transactions = count(&database, "(SELECT DISTINCT xmin::text FROM windows) t");
    assert!(transactions.await <= 20);

    // One batch was sent before, and another is about a player who has been forgotten.
    database.forget("gone").await.unwrap();
    let mut batches = pairs(39..50);
    batches.push(vec![window_at("gone", 0, yesterday_us()).into()]);
    let expected = [&[[0, 2, 0]][..], &[[2, 0, 0]; 10], &[[0, 0, 1]]].concat();
    assert_eq!(send_all(batches).await, expected);
    assert_stored(&database, 0..100).await;
}
