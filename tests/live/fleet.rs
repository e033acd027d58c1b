use std::fs;

use tempfile::TempDir;

use crate::support::{Postgres, Process, metric, wait_for};

const BOTS: u64 = 36;
/// The arm `harmful` puts every command 60 ms behind its deadline.
const EXPERIMENT: &str = r#"
    default.policy = "fixed:window=1s,margin=20"

    [[experiment]]
    name = "trial"
    coverage = 0
    control = "usual"
    min_units = 6
    guardrail = [{ metric = "starved", max_increase = 0.3 }]
    arm = [
        { name = "usual", policy = "fixed:window=1s,margin=20" },
        { name = "longer", policy = "fixed:window=2s,margin=20" },
        { name = "harmful", policy = "fixed:window=16,goal=no-surplus,margin=-60" },
    ]
"#;

#[test]
fn two_servers_follow_a_ramp_a_guardrail_the_kill_switch_and_a_promotion_with_no_disconnect() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("trial.toml"), EXPERIMENT).unwrap();
    let postgres = Postgres::start(folder.path().join("own"));
    let run = |line: &str| {
        Process::start(
            folder.path(),
            &format!("{line} --database-url {}", postgres.url),
        )
    };
    let operate = |line: &str| run(&format!("experiment {line}")).ends_with(0);
    operate("apply trial.toml");
    let mut servers = ["east", "west"].map(|name| {
        run(&format!(
            "serve --name {name} --data {name} --http 0 --row-seconds 1 --guardrail-seconds 1"
        ))
    });
    let urls = servers.each_mut().map(|server| server.url(" is at "));
    let [east, west] = &urls;
    let line = format!(
        "bots --server {east} --server {west} -n {BOTS} --fps 20 --profile wired --format json"
    );
    let mut bots = Process::start(folder.path(), &line);
    let on_both = |series: &str, holds: fn(u64) -> bool| {
        wait_for(series, || urls.iter().all(|url| holds(metric(url, series))));
    };
    on_both("players", |players| players == BOTS / 2);
    on_both("arm_players", |players| players == 0);

    operate("ramp trial 1");
    on_both(r#"arm_commands_total{arm="harmful""#, |commands| {
        commands > 0
    });

    // Nobody but the guardrail acts here.
    on_both(r#"arm_players{arm="harmful""#, |players| players == 0);
    on_both(r#"arm_players{arm="longer""#, |players| players > 0);

    operate("kill");
    on_both("arm_players", |players| players == 0);
    operate("kill --off");
    on_both(r#"arm_players{arm="longer""#, |players| players > 0);

    operate("promote trial longer --force");
    let promoted = "SELECT count(DISTINCT player) FROM player_windows
        WHERE experiment IS NULL AND policy = (SELECT min(policy) FROM player_windows WHERE arm = 'longer')";
    wait_for("everyone to have the winner", || {
        postgres.count(promoted) == BOTS
    });

    on_both("connects_total", |connects| connects == BOTS / 2);
    on_both("disconnects_total", |disconnects| disconnects == 0);
    bots.ctrl_c();
    assert_eq!(
        bots.json(),
        serde_json::json!({"bots": BOTS, "joined": BOTS, "disconnects": 0})
    );
    for server in &mut servers {
        server.terminate();
        assert!(server.ends_with(0).ends_with(" stored\n"));
    }
    assert_eq!(
        postgres.count("SELECT count(DISTINCT session) FROM player_windows"),
        BOTS
    );
}
