//! Many servers on one database, and how each kind of process stops and reports readiness.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    time::{SystemTime, UNIX_EPOCH},
};

use tempfile::TempDir;

use crate::support::{PRODUCED, Postgres, Process, get, metric, wait_for};

const TOKEN: &str = "0123456789abcdef";
const BOTS: u64 = 8;
const EXPERIMENT: &str = r#"
    [[experiment]]
    name = "trial"
    arm = [{ name = "a", policy = "fixed" }, { name = "b", policy = "acf" }]
"#;

fn status(url: &str, route: &str) -> u16 {
    get(&format!("{}/{route}", url.trim_end_matches('/'))).0
}

fn ingest(folder: &TempDir, postgres: &Postgres) -> (Process, String) {
    let database = &postgres.url;
    let line = format!("ingest --listen 127.0.0.1:0 --token {TOKEN} --database-url {database}");
    let mut service = Process::start(folder.path(), &line);
    let url = service.url("http://").replace("/v1/rows", "");
    (service, format!("http://{url}"))
}

#[test]
fn servers_on_the_database_and_behind_ingest_assign_alike_and_drain_one_at_a_time() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("trial.toml"), EXPERIMENT).unwrap();
    let postgres = Postgres::start(folder.path().join("own"));
    let (_service, ingest) = ingest(&folder, &postgres);
    let run = |line: String| Process::start(folder.path(), &line);
    let direct = format!("--database-url {}", postgres.url);
    let relayed = format!("--ingest-url {ingest} --ingest-token {TOKEN}");
    run(format!("experiment apply trial.toml {direct}")).ends_with(0);
    let mut servers = [
        ("north", &direct, 600),
        ("east", &direct, 1),
        ("south", &relayed, 1),
        ("west", &relayed, 1),
    ]
    .map(|(name, destination, drain)| {
        run(format!(
            "serve --name {name} --data {name} --http 0 --row-seconds 0.5 \
             --drain-seconds {drain} {destination}"
        ))
    });
    let urls = servers.each_mut().map(|server| server.url(" is at "));

    // The same players are on every server.
    let _bots = urls
        .each_ref()
        .map(|url| run(format!("bots --server {url} -n {BOTS} --fps 20")));
    let enrolled = "SELECT count(DISTINCT (server, player)) FROM experiment_windows";
    wait_for("everyone's rows", || postgres.count(enrolled) == 4 * BOTS);
    let dealt = "SELECT count(DISTINCT (player, phase, arm)) FROM experiment_windows";
    assert_eq!(postgres.count(dealt), BOTS);
    let arms = "SELECT count(DISTINCT arm) FROM experiment_windows";
    assert_eq!(postgres.count(arms), 2);

    let [north, others @ ..] = &urls;
    servers[0].terminate();
    wait_for("the drain", || status(north, "readyz") == 503);
    assert_eq!(status(north, "healthz"), 200);
    assert!(others.iter().all(|url| status(url, "readyz") == 200));
    let agent = ureq::Agent::config_builder().proxy(None).build();
    let newcomer = (agent.new_agent().post(format!("{north}/token")))
        .send_json(serde_json::json!({"player": "late"}));
    assert!(matches!(newcomer, Err(ureq::Error::StatusCode(503))));
    let before = metric(north, PRODUCED);
    wait_for("more rows", || metric(north, PRODUCED) >= before + BOTS);
    assert_eq!(metric(north, "players"), BOTS);

    // The bots stay. The deadline ends three drains, and a second signal then ends the first.
    let mut produced = 0;
    for server in servers.iter_mut().rev() {
        server.terminate();
        let summary = server.ends_with(0);
        produced += summary.split(' ').next().unwrap().parse::<u64>().unwrap();
    }
    assert_eq!(postgres.count("SELECT count(*) FROM windows"), produced);
}

#[test]
fn ingest_and_the_dashboard_are_ready_only_with_the_database_and_ingest_finishes_its_requests() {
    let folder = TempDir::new().unwrap();
    let mut postgres = Postgres::start(folder.path().join("own"));
    let (mut service, ingest) = ingest(&folder, &postgres);
    let database = &postgres.url;
    let line = format!("dashboard --listen 0 --token {TOKEN} --database-url {database}");
    let mut dashboard = Process::start(folder.path(), &line);
    let pages = format!("http://{}", dashboard.url("http://"));
    let both_answer = |code| {
        let urls = [&ingest, &pages];
        wait_for("readiness", || {
            urls.iter().all(|url| status(url, "readyz") == code)
        });
    };
    both_answer(200);
    postgres.kill();
    both_answer(503);
    assert_eq!(status(&pages, "healthz"), 200);
    postgres.restart();
    both_answer(200);

    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let subject = serde_json::json!({"server": "s", "session": 1, "player": "ann"});
    let row = serde_json::json!({"window": {
        "subject": subject, "sequence": 0, "time_us": now.as_micros() as u64, "counters": {},
    }});
    let row = row.to_string();
    let address = ingest.trim_start_matches("http://");
    let mut request = TcpStream::connect(address).unwrap();
    let head = format!(
        "POST /v1/rows HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {TOKEN}\r\n\
         Expect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        row.len()
    );
    request.write_all(head.as_bytes()).unwrap();
    // The first byte of "100 Continue": the service has begun on the request.
    request.read_exact(&mut [0]).unwrap();
    service.terminate();
    wait_for("the port to close", || TcpStream::connect(address).is_err());
    request.write_all(row.as_bytes()).unwrap();
    let mut answer = String::new();
    request.read_to_string(&mut answer).unwrap();
    assert!(answer.contains(r#""stored":1"#), "{answer}");
    service.ends_with(0);
    assert_eq!(postgres.count("SELECT count(*) FROM windows"), 1);

    dashboard.terminate();
    dashboard.ends_with(0);
}
