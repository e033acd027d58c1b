//! Logs of `player,tick,arrival_ms,slack_ms`.

use std::fmt::Write;

use crate::{Sandbox, items, number, shared::shared};

/// Twelve simulated players on steady links, at 50 Hz. They send on every other tick, 90 ms early
/// for the first three seconds and 40 ms early for the other 17.
fn with_cautious_players() -> Sandbox {
    let mut log = "player,tick,arrival_ms,slack_ms\n".to_owned();
    for (tick, player) in (0..1_000)
        .step_by(2)
        .flat_map(|tick| (0..12).map(move |it| (tick, it)))
    {
        let slack = if tick < 150 { 90 } else { 40 };
        writeln!(
            log,
            "p{player},{tick},{},{slack}",
            1_000 + tick * 20 - slack
        )
        .unwrap();
    }
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", log);
    sandbox
}

#[test]
fn a_sweep_states_its_gain_on_the_same_time_as_it_scores_and_what_it_assumed() {
    let sandbox = with_cautious_players();
    let line = "sweep log.csv --policy fixed:margin=4 --no-hindsight --no-refine";
    let gain = &sandbox.json(line)["measured"];
    assert_eq!(
        number(gain, "measured_buffering_ms"),
        0.15 * 90.0 + 0.85 * 40.0
    );
    assert!((number(gain, "measured_cost_ms") - 40.0).abs() < 1e-9);
    assert!((number(gain, "gain_ms") - 36.0).abs() < 0.5, "{gain}");
    let text = sandbox.text(line);
    for expected in [
        "measured at 47.5 ms",
        "(90%)",
        "assumes",
        "quantum = 20\n",
        "policy = \"game\"",
    ] {
        assert!(text.contains(expected), "no {expected} in {text}");
    }
}

#[test]
fn a_replay_runs_at_the_logs_own_tick_and_says_what_it_assumed() {
    let sandbox = with_cautious_players();
    let line = "replay log.csv --only p3 --policy fixed";
    let runs = sandbox.json(line);
    assert_eq!(runs, sandbox.json(&format!("{line} --quantum 20")));
    // From 5 s to 18.96 s.
    assert_eq!(number(&runs[0], "commands"), 699.0);
    let warnings = String::from_utf8(sandbox.run(line).stderr).unwrap();
    assert!(warnings.contains("mixes the link with the game's own steering"));
    sandbox.refuses(&format!("{line} --quantum 16"), "20.000 ms apart");
}

#[test]
fn a_real_games_log_gives_its_servers_own_figures() {
    let Some(log) = shared("ddnet/one-client.csv") else {
        return;
    };
    let found = Sandbox::new().json(&format!("inspect {}", log.display()));
    let [player] = items(&found) else {
        panic!("{found}")
    };
    assert_eq!(
        (&player["player"], number(player, "quantum_ms")),
        (&"p1".into(), 20.0)
    );
    assert!((number(player, "measured_buffering_ms") - 16.3).abs() < 0.05);
    assert!((number(player, "measured_starved_share") - 0.017).abs() < 0.0005);
}
