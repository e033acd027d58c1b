use std::{fs, net::TcpListener};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{
    PRODUCED, Postgres, Process, STORED, get, is_alive, metric, postmaster, wait_for,
};

const SMALL: &str = "demo --data data --bots 8 --row-seconds 0.5";

fn fields(object: &Value) -> Vec<&str> {
    let mut fields: Vec<_> = object
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    fields.sort_unstable();
    fields
}

fn wait_for_rows(server: &str) {
    wait_for("every bot to play", || metric(server, "players") == 8);
    let before = metric(server, PRODUCED);
    wait_for("rows", || metric(server, STORED) >= before + 32);
}

#[test]
fn ctrl_c_loses_no_row_and_leaves_no_process_and_a_second_run_stands_alone() {
    let folder = TempDir::new().unwrap();
    // Taken by this test or by someone else, the usual port is busy.
    let _busy = TcpListener::bind("127.0.0.1:7300");
    let mut first = Process::start(folder.path(), SMALL);
    let page = first.url("Dashboard");
    assert!(
        !page.contains(":7300/") && page.ends_with("phase=1"),
        "{page}"
    );
    assert_eq!(get(&page).0, 200);
    wait_for_rows(&first.url("Metrics"));
    let postgres = postmaster(folder.path()).unwrap();
    first.ctrl_c();
    let report = first.ends_with(0);
    assert!(!is_alive(postgres));
    assert!(first.stderr().contains("simulated links"));
    for word in ["fixed", "crossings", "acf", "psd", "console", "pc"] {
        assert!(report.contains(word), "{report}");
    }
    let last_line: Vec<_> = report.lines().last().unwrap().split(' ').collect();
    let [produced, "rows", "produced,", stored, "stored."] = last_line[..] else {
        panic!("{report}")
    };
    assert_eq!(produced, stored);

    fs::write(
        folder.path().join("dsl-steady.csv"),
        "time_ms,delay_ms\n0,12\n10,14\n20,13\n",
    )
    .unwrap();
    let line =
        format!("{SMALL} --traces dsl-steady.csv --format json --mode jet-car --contingency");
    let mut second = Process::start(folder.path(), &line);
    assert!(second.url("Dashboard").ends_with("phase=2"));
    wait_for_rows(&second.url("Metrics"));
    second.terminate();
    let results = second.json();
    assert_eq!(fields(&results), ["arms", "rows_produced", "rows_stored"]);
    assert_eq!(results["rows_produced"], results["rows_stored"]);
    let arms = results["arms"].as_array().unwrap();
    assert_eq!(
        arms.iter().map(|arm| &arm["arm"]).collect::<Vec<_>>(),
        ["fixed", "crossings", "acf", "psd"]
    );
    for arm in arms {
        assert_eq!(
            fields(arm),
            [
                "arm",
                "buffering_ms",
                "commands",
                "players",
                "policy",
                "starved_share"
            ]
        );
        assert_eq!(arm["players"], 2);
    }

    let kept = Postgres::start(folder.path().join("data"));
    let both_runs = stored.parse::<u64>().unwrap() + results["rows_stored"].as_u64().unwrap();
    assert_eq!(
        kept.count("SELECT count(*) FROM player_windows WHERE simulated"),
        both_runs
    );
    let commands =
        "SELECT sum(commands)::bigint FROM windows WHERE connection = 'dsl' AND arm = 'acf'";
    assert_eq!(arms[2]["commands"], kept.count(commands));
}

#[test]
fn postgres_is_killed_in_the_middle_of_a_demo_and_every_row_arrives_once() {
    let folder = TempDir::new().unwrap();
    let mut postgres = Postgres::start(folder.path().join("own"));
    let line = format!(
        "{SMALL} --listen 0 --format json --database-url {}",
        postgres.url
    );
    let mut demo = Process::start(folder.path(), &line);
    let server = demo.url("Metrics");
    wait_for_rows(&server);

    postgres.kill();
    let at_the_kill = metric(&server, PRODUCED);
    wait_for("rows to pile up", || {
        metric(&server, PRODUCED) >= at_the_kill + 32
    });
    assert!(metric(&server, STORED) < metric(&server, PRODUCED));
    assert_eq!(metric(&server, "disconnects_total"), 0);
    // The demo ends while the database is still down, and waits for it.
    demo.ctrl_c();
    postgres.restart();

    let results = demo.json();
    assert!(results["rows_produced"].as_u64() >= Some(at_the_kill + 32));
    assert_eq!(results["rows_stored"], results["rows_produced"]);
    assert_eq!(
        results["rows_stored"],
        postgres.count("SELECT count(*) FROM player_windows")
    );
    let broken_sequences = "SELECT count(*) FROM (SELECT FROM player_windows GROUP BY session
        HAVING count(*) <> max(sequence) + 1 OR count(*) <> count(DISTINCT sequence)) broken";
    assert_eq!(postgres.count(broken_sequences), 0);
    let store = slackline_telemetry::control::Store::new(postgres.pool().clone());
    let live = postgres.runtime.block_on(store.current()).unwrap().config;
    assert!(
        live.experiments().is_empty(),
        "the demo's experiment would reach a real fleet"
    );
}

#[test]
fn bad_input_is_refused_before_anything_starts() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("empty.toml"), "").unwrap();
    fs::write(folder.path().join("short-secret"), "hunter2").unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = format!("demo --listen {}", taken.local_addr().unwrap());
    for (line, cause) in [
        (taken.as_str(), "another address with --listen"),
        ("demo --traces missing", "missing"),
        ("demo --seconds=-1", "seconds"),
        ("demo --experiments empty.toml", "empty.toml"),
        ("demo --shadow fixed:windw=1", "windw"),
        ("demo --record-share 10", "from 0 to 1"),
        ("serve --experiments missing.toml", "missing.toml"),
        ("serve --secret-file short-secret", "16 to 512"),
        ("demo --mode boat", "arena, sailing or jet-car"),
        ("demo --contingency", "add --mode jet-car"),
        ("serve --mode sailing --match-size 16", "1 to 15"),
        ("serve --max-players 0", "--max-players"),
        ("serve --shadow acf --shadow acf", "twice"),
    ] {
        let mut refused = Process::start(folder.path(), &format!("{line} --data data"));
        assert_eq!(refused.ends_with(2), "");
        let said = refused.stderr();
        assert!(
            said.contains(cause) && !said.contains("hunter2"),
            "{line}: {said}"
        );
        assert!(!folder.path().join("data").exists(), "{line}");
    }
}

#[test]
fn a_demo_runs_at_the_rates_and_rule_that_its_file_and_flags_give() {
    let folder = TempDir::new().unwrap();
    let file = r#"[[experiment]]
        name = "late"
        quantum = 20
        arm = [
            { name = "auto", policy = "fixed:goal=no-prediction" },
            { name = "told", policy = "fixed:goal=no-prediction", predict_when = "run" },
        ]"#;
    fs::write(folder.path().join("e.toml"), file).unwrap();
    let line = format!("{SMALL} --listen 0 --profile wired --experiments e.toml");
    let mut refused = Process::start(folder.path(), &format!("{line} --quantum 16"));
    refused.ends_with(2);
    assert!(refused.stderr().contains("is for a quantum of 20 ms"));

    let mut demo = Process::start(folder.path(), &line);
    let server = demo.url("Metrics");
    (0..4).for_each(|_| wait_for_rows(&server));
    demo.ctrl_c();
    demo.ends_with(0);
    let kept = Postgres::start(folder.path().join("data"));
    let quantum = "SELECT round(sum(played_us) / sum(commands) / 1000)::bigint FROM player_windows";
    assert_eq!(kept.count(quantum), 20);
    let [auto, told] = [
        "SELECT (100 * sum(predicted) / sum(commands))::bigint FROM player_windows WHERE arm = 'auto'",
        "SELECT (100 * sum(predicted) / sum(commands))::bigint FROM player_windows WHERE arm = 'told'",
    ]
    .map(|query| kept.count(query));
    assert!(2 * auto < told, "{auto}% and {told}% were predicted");
}
