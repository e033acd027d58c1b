//! The follower against a stand-in for the ingest service.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::Path,
    time::Duration,
};

use slackline_fleet::{Client, FollowOptions, Snapshot, follow};

/// What a server would start with during an outage.
async fn cached(options: FollowOptions) -> Snapshot {
    follow(None, options).await.unwrap().borrow().clone()
}

fn acf_at(version: i64) -> Snapshot {
    let config = std::sync::Arc::new("default.policy = 'acf'".parse().unwrap());
    Snapshot { version, config }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_good_answer_replaces_the_configuration_or_its_cache() {
    let answers = [
        (
            200,
            r#"{"version": 3, "config": "default.policy = 'acf'", "new": 1}"#,
        ),
        (200, "<html>Log in to the proxy</html>"),
        (
            200,
            r#"{"version": 4, "config": "default.policy = 'unheard-of'"}"#,
        ),
        (401, r#"{"version": 5, "config": ""}"#),
        (404, ""),
        (503, ""),
        (304, ""),
    ];
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let client = Client::new(&url, "0123456789abcdef", None).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let options = FollowOptions {
        interval: Duration::from_millis(5),
        ..FollowOptions::for_ingest(folder.path())
    };
    let following = tokio::spawn(follow(Some(client.source("eu 1")), options.clone()));

    let mut request = String::new();
    for (nth, (status, body)) in answers.into_iter().enumerate() {
        let (mut stream, _) = listener.accept().unwrap();
        // A request shows that the answer before it has been dealt with.
        if nth > 0 {
            assert_eq!(cached(options.clone()).await, acf_at(3));
        }
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        request = lines.take_while(|line| !line.is_empty()).collect();
        let head = format!("etag: \"{nth}\"\r\ncontent-length: {}", body.len());
        write!(
            stream,
            "HTTP/1.1 {status} x\r\nconnection: close\r\n{head}\r\n\r\n{body}"
        )
        .unwrap();
    }
    let versions = following.await.unwrap().unwrap();
    assert!(!versions.has_changed().unwrap());
    assert_eq!(*versions.borrow(), acf_at(3));
    assert!(
        request.starts_with("GET /v1/experiments?server=eu%201&version=3 "),
        "{request}"
    );
    assert!(request.contains("if-none-match: \"0\""), "{request}");
}

#[tokio::test]
async fn both_caches_of_the_first_release_are_read_under_their_names() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, json| fs::write(Path::join(folder.path(), name), json).unwrap();
    write(
        "experiments.ingest.json",
        r#"{"config":"default.policy = 'acf'","version":3}"#,
    );
    write(
        "experiments.cache.toml",
        r#"{"format":1,"version":7,"config":"default.policy = 'acf'","file":""}"#,
    );
    assert_eq!(
        cached(FollowOptions::for_ingest(folder.path())).await,
        acf_at(3)
    );
    assert_eq!(
        cached(FollowOptions::new(folder.path(), None)).await,
        acf_at(7)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_waits_as_long_as_the_service_asks() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let mut source = Client::new(&url, "0123456789abcdef", None)
        .unwrap()
        .source("eu");
    let service = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        lines.take_while(|line| !line.is_empty()).for_each(drop);
        let answer = "HTTP/1.1 304 x\r\nslackline-next-poll-ms: 30000\r\n\r\n";
        stream.write_all(answer.as_bytes()).unwrap();
    });
    assert_eq!(source.poll(1, None).await.unwrap(), None);
    service.join().unwrap();
    // The service has gone, so a request would fail.
    assert_eq!(source.poll(1, None).await.unwrap(), None);
}
