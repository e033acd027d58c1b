//! Servers whose disk goes with them, and which must therefore deliver before they end.

use std::net::TcpListener;

use tempfile::TempDir;

use crate::support::{PRODUCED, Postgres, Process, metric, wait_for};

const TOKEN: [(&str, &str); 1] = [("SLACKLINE_INGEST_TOKEN", "0123456789abcdef")];

#[test]
fn the_last_rows_wait_for_an_ingest_service_that_is_down_when_the_match_ends() {
    let folder = TempDir::new().unwrap();
    let postgres = Postgres::start(folder.path().join("own"));
    let start = |line: &str| Process::start_with(folder.path(), line, &TOKEN);
    let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [first, second] = ports.map(|port| port.local_addr().unwrap());
    let urls = format!("--ingest-url http://{first} --ingest-url http://{second}");
    let mut server = start(&format!(
        "serve --http 0 --row-seconds 0.2 --drain-seconds 0 --flush-seconds 100 {urls}"
    ));
    let url = server.url(" is at ");
    let _bots = start(&format!("bots --server {url} -n 2"));
    wait_for("rows", || metric(&url, PRODUCED) >= 4);
    // The folder is this destination's.
    let mut stranger = start(&format!("serve --http 0 --database-url {}", postgres.url));
    stranger.ends_with(2);
    assert!(stranger.stderr().contains("--data"));

    server.terminate();
    std::thread::sleep(std::time::Duration::from_secs(4));
    let _ingest = start(&format!(
        "ingest --listen {second} --database-url {}",
        postgres.url
    ));
    let summary = server.ends_with(0);
    let stored = postgres.count("SELECT count(*) FROM player_windows");
    assert_eq!(
        summary,
        format!("{stored} rows produced, {stored} stored\n")
    );
}

#[test]
fn the_fleet_knows_of_a_server_that_ended_with_rows_undelivered() {
    let folder = TempDir::new().unwrap();
    let postgres = Postgres::start(folder.path().join("own"));
    let start = |line: &str| Process::start_with(folder.path(), line, &TOKEN);
    let mut ingest = start(&format!(
        "ingest --listen 0 --database-url {}",
        postgres.url
    ));
    let rows = ingest.url(" at ");
    let serve = |flags| start(&format!("serve --http 0 --ingest-url {rows} {flags}"));
    let (mut done, mut lost) = (serve("--name done"), serve("--name lost --flush-seconds 0"));
    wait_for("a report from each", || {
        postgres.count("SELECT count(DISTINCT server) FROM server_health") == 2
    });
    done.terminate();
    done.ends_with(0);
    drop(ingest);
    lost.terminate();
    lost.ends_with(0);

    // Two minutes pass.
    postgres.count(
        "WITH earlier AS (SELECT ensure_partitions('server_health', now() - interval '1 hour', now()))
         SELECT count(*) FROM earlier",
    );
    postgres.count(
        "WITH aged AS (UPDATE server_health SET time = time - interval '2 minutes' RETURNING 1)
         SELECT count(*) FROM aged",
    );
    assert_eq!(postgres.count("SELECT count(*) FROM unfinished_servers"), 1);
    assert_eq!(
        postgres.count("SELECT count(*) FROM unfinished_servers WHERE server = 'lost'"),
        1
    );
}
