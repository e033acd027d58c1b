//! Files of several links, on the command line.

use std::fmt::Write;

use crate::{Sandbox, items, number};

/// The packets of a trace that arrived, as a server would log them, each with its arrival.
fn logged(player: &str, trace: &str, offset_ms: f64, drift: f64) -> Vec<(f64, String)> {
    let row = |(line, index): (&str, u32)| {
        let (time, delay) = line.split_once(',')?;
        let (time, delay): (f64, f64) = (time.parse().ok()?, delay.parse().ok()?);
        let (sequence, sent) = (index as u16, offset_ms + time * (1.0 + drift));
        let arrival = 1.75e12 + time + delay;
        Some((
            arrival,
            format!("{player},{sequence},{sent:.3},{arrival:.3}\n"),
        ))
    };
    trace
        .lines()
        .skip(1)
        .zip(64_000..)
        .filter_map(row)
        .collect()
}

#[test]
fn real_traces_in_one_server_log_replay_as_they_do_alone() {
    let Some(sandbox) = Sandbox::with_real_traces() else {
        return;
    };
    let players = [
        ("ann", "traces/wired-cable-fifo-mixed.csv", 8.64e7, 120e-6),
        ("bob", "traces/wifi-scan-on-up.csv", -4321.5, -60e-6),
    ];
    let mut rows = Vec::new();
    for (player, file, offset, drift) in players {
        rows.extend(logged(player, &sandbox.read(file), offset, drift));
    }
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let rows = String::from_iter(rows.into_iter().map(|row| row.1));
    sandbox.write(
        "log.csv",
        format!("player,sequence,send_ms,arrival_ms\n{rows}"),
    );
    for (player, file, ..) in players {
        let floor = number(&sandbox.json(&format!("inspect {file}"))[0], "min_ms");
        // The offset hides the floor. A windowed policy's cost moves by a few ms with that.
        let with_floor = format!("--policy fixed --policy acf --policy forecast --floor {floor}");
        for flags in ["--policy forecast", &with_floor] {
            let alone = sandbox.json(&format!("replay {file} {flags}"));
            let logged = sandbox.json(&format!("replay log.csv --only {player} {flags}"));
            assert_eq!(items(&logged).len(), flags.matches("--policy").count());
            for (alone, logged) in items(&alone).iter().zip(items(&logged)) {
                assert_eq!(logged["trace"], format!("log.csv#{player}"));
                let error = number(alone, "cost_ms") - number(logged, "cost_ms");
                assert!(error.abs() < 1.5, "{alone} against {logged}");
            }
        }
    }
}

#[test]
fn a_thousand_links_are_described_in_a_few_lines_and_short_ones_are_not_replayed() {
    let mut log = String::from("player,sequence,send_ms,arrival_ms\n");
    for player in 0..1000 {
        for index in 0..if player < 2 { 800 } else { 20 } {
            let jitter = if player == 777 { index / 19 * 9 } else { 0 };
            writeln!(
                log,
                "p{player},{index},{},{}",
                index * 10,
                500 + index * 10 + jitter
            )
            .unwrap();
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("wifi-eu.csv", log);
    let output = sandbox.run("inspect wifi-eu.csv");
    let [text, warnings] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(
        text.lines().count() < 30 && warnings.lines().count() == 1,
        "{text}{warnings}"
    );
    for part in [
        "wifi-eu.csv#p777",
        "1000 links",
        "a link for each \"player\"",
    ] {
        assert!(text.contains(part), "{text}");
    }
    let all = sandbox.json("inspect wifi-eu.csv");
    assert_eq!((items(&all).len(), &all[5]["link"]), (1000, &"p5".into()));
    assert!(
        all[5]["read_as"]
            .as_str()
            .unwrap()
            .contains("\"send_ms\" in ms")
    );

    let output = sandbox.run("replay wifi-eu.csv --policy fixed");
    assert!(String::from_utf8_lossy(&output.stderr).contains("left out: 998"));
    assert_eq!(
        items(&sandbox.json("replay wifi-eu.csv --policy fixed")).len(),
        2
    );
    sandbox.text("inspect wifi-eu.csv --only p0 --only p1 --plot plots");
    assert!(
        sandbox
            .read("plots/wifi-eu_p1.svg")
            .contains("wifi-eu.csv#p1")
    );
}

#[test]
fn a_player_who_lost_every_packet_is_named_and_hides_no_other() {
    let rows = (0..800).map(|row| format!("{0}0,dead,\n{0}0,alive,30\n", row + 1));
    let sandbox = Sandbox::new();
    sandbox.write(
        "hosts.csv",
        "time_ms,host,rtt_ms\n".to_owned() + &String::from_iter(rows),
    );
    let output = sandbox.run("replay hosts.csv --policy fixed");
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("hosts.csv: \"dead\" is left out"));
}
