use std::fs;

use serde_json::Value;
use slackline_experiments::Change;
use slackline_telemetry::control::{Author, Store};
use tempfile::TempDir;

use crate::support::{PRODUCED, Postgres, Process, STORED, get, metric, wait_for};

const EXPERIMENT: &str = r#"
    [[experiment]]
    name = "trial"
    coverage = 0.1
    arm = [{ name = "a", policy = "fixed" }, { name = "b", policy = "acf" }]
"#;

fn coverage(server: &str) -> Value {
    let shown: Value = serde_json::from_str(&get(&format!("{server}/experiments")).1).unwrap();
    shown["experiments"][0]["coverage"].clone()
}

fn change(postgres: &Postgres, change: Change) {
    let store = Store::new(postgres.pool().clone());
    postgres
        .runtime
        .block_on(store.change(&[change], &Author::new("test")))
        .unwrap();
}

fn produced(summary: &str) -> u64 {
    summary.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_server_restarted_during_an_outage_keeps_its_configuration_and_its_rows() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("trial.toml"), EXPERIMENT).unwrap();
    let mut postgres = Postgres::start(folder.path().join("own"));
    let serve = format!(
        "serve --experiments trial.toml --data data --http 0 --row-seconds 0.2 --database-url {}",
        postgres.url
    );
    let bots =
        |server: &str| Process::start(folder.path(), &format!("bots --server {server} -n 2"));

    let mut first = Process::start(folder.path(), &serve);
    let url = first.url(" is at ");
    assert_eq!(coverage(&url), 0.1);
    change(
        &postgres,
        Change::Ramp {
            experiment: "trial".into(),
            coverage: 1.0,
        },
    );
    wait_for("the ramp", || coverage(&url) == 1.0);
    postgres.kill();
    let playing = bots(&url);
    wait_for("rows", || metric(&url, PRODUCED) >= 4);
    assert_eq!(coverage(&url), 1.0);
    first.ctrl_c();
    let left_in_spool = produced(&first.ends_with(0));
    drop(playing);

    let mut second = Process::start(folder.path(), &serve);
    let url = second.url(" is at ");
    assert_eq!(coverage(&url), 1.0);
    let _playing = bots(&url);
    wait_for("players in arms", || metric(&url, "arm_players") == 2);
    postgres.restart();
    wait_for("the spool to empty", || {
        metric(&url, STORED) > left_in_spool
    });
    change(&postgres, Change::Kill { on: true });
    wait_for("the kill switch", || metric(&url, "arm_players") == 0);
    // The file is the same as before, so starting again has not undone the ramp.
    assert_eq!(coverage(&url), 1.0);
    second.ctrl_c();
    let all = produced(&second.ends_with(0));
    assert_eq!(postgres.count("SELECT count(*) FROM player_windows"), all);
}

#[test]
fn an_operator_records_one_player_and_sigterm_lets_the_match_go_on() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("secret"), "\u{feff}0123456789abcdef\r\n").unwrap();
    let postgres = Postgres::start(folder.path().join("data"));
    let line =
        "serve --data data --http 0 --secret-file secret --row-seconds 0.2 --drain-seconds 600";
    let mut server = Process::start(folder.path(), line);
    let url = server.url(" is at ");
    let mut strangers = Process::start(folder.path(), &format!("bots --server {url}"));
    strangers.ends_with(2);
    let mut bots = Process::start(
        folder.path(),
        &format!("bots --server {url} --secret-file secret -n 2"),
    );
    wait_for("rows of both", || {
        postgres.count("SELECT count(DISTINCT player) FROM windows") == 2
    });

    let pseudonym = slackline_telemetry::query::pseudonym(postgres.pool(), "bot-2");
    change(
        &postgres,
        Change::Record {
            player: postgres.runtime.block_on(pseudonym).unwrap(),
            on: true,
        },
    );
    wait_for("a recording", || {
        postgres.count("SELECT count(*) FROM recordings") > 0
    });

    server.terminate();
    wait_for("the drain", || get(&format!("{url}/readyz")).0 == 503);
    let before = metric(&url, PRODUCED);
    wait_for("more rows", || metric(&url, PRODUCED) >= before + 4);
    bots.ctrl_c();
    assert_eq!(
        bots.ends_with(0),
        "2 of 2 bots played, with 0 disconnects.\n"
    );
    let all = produced(&server.ends_with(0));
    assert_eq!(postgres.count("SELECT count(*) FROM player_windows"), all);
    assert_eq!(
        postgres.count("SELECT count(*) FROM recordings WHERE player <> pseudonym('bot-2')"),
        0
    );
}
