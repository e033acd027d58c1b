//! Simulated logs of `player,tick,arrival_ms,slack_ms`.

use rand::{Rng, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use slackline_replay::{
    import::{self, Capture, Measured, Options},
    run::{Settings, run},
};
use slackline_throttle::{Micros, Pacing};

use crate::{read, refusal, resavings, rows};

const HEADER: &str = "player,tick,arrival_ms,slack_ms\n";

/// A tick, an arrival and a slack.
type Row = (i64, f64, f64);

/// Inputs on 40% of 3,000 ticks, with slack in whole milliseconds from -4 to 27.
fn session(seed: u64, quantum_ms: f64, first_tick: i64, start_ms: f64) -> Vec<Row> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let input = |at: i64| {
        let slack: f64 = random.random_range(-4.0..28.0);
        let arrival = start_ms + at as f64 * quantum_ms - slack;
        random
            .random_bool(0.4)
            .then_some((first_tick + at, arrival, slack.floor()))
    };
    (0..3_000).filter_map(input).collect()
}

fn lines(player: &str, rows: &[Row]) -> Vec<String> {
    let line = |(tick, arrival, slack): &Row| format!("{player},{tick},{arrival:.3},{slack}\n");
    rows.iter().map(line).collect()
}

fn log(rows: &[Row]) -> String {
    HEADER.to_owned() + &lines("ann", rows).concat()
}

fn measured(capture: &Capture) -> &Measured {
    capture.facts.measured.as_ref().unwrap()
}

/// `capture` has exactly these inputs, and nothing is lost.
#[track_caller]
fn assert_holds(capture: &Capture, rows: &[Row], quantum_ms: f64) {
    let mean = |of: fn(f64) -> f64| rows.iter().map(|it| of(it.2)).sum::<f64>() / rows.len() as f64;
    let (facts, found) = (&capture.facts, measured(capture));
    assert_eq!((facts.samples, facts.lost), (rows.len() as u64, 0));
    assert!((found.measured_buffering_ms - mean(|it| it.max(0.0))).abs() < 1e-9);
    assert!((found.measured_starved_share - mean(|it| f64::from(it < 0.0))).abs() < 1e-9);
    assert_eq!(found.quantum_ms, Some(quantum_ms));
}

#[test]
fn a_slack_of_zero_is_on_time_and_a_tick_that_was_not_sent_is_nothing() {
    let file = HEADER.to_owned()
        + "ann,1,8,12\nann,2,,\nann,4,81,-1\nann,9,180,0\nann,10,192,8\nTotal,26,461,19\n";
    for (how, bytes) in resavings(&file) {
        let capture = read(bytes);
        let found = measured(&capture);
        let figures = (found.measured_buffering_ms, found.measured_starved_share);
        assert_eq!(
            (figures, found.player.as_deref()),
            ((5.0, 0.25), Some("ann")),
            "{how}"
        );
        let delays = [(0.0, 30.0), (60.0, 43.0), (160.0, 42.0), (180.0, 34.0)];
        assert_eq!(
            rows(capture),
            delays.map(|(time, delay)| (time, Some(delay)))
        );
    }
}

#[test]
fn the_log_shows_the_ticks_length_and_another_quantum_is_refused() {
    for quantum_ms in [20.0, 16.0, 1e3 / 60.0, 15.625, 7.8125, 1e3 / 30.0, 50.0] {
        let mut rows = session(1, quantum_ms, 77, 1.75e12);
        rows.iter_mut().for_each(|row| row.1 = row.1.round());
        assert_holds(&read(log(&rows)), &rows, quantum_ms);
    }
    let file = log(&session(1, 20.0, 0, 0.0));
    let with = |ms| {
        let options = Options {
            quantum_ms: Some(ms),
            ..Options::default()
        };
        import::read(file.as_bytes(), &options).map_err(|it| it.to_string())
    };
    assert_eq!(measured(&with(20.0).unwrap()).quantum_ms, Some(20.0));
    assert!(
        with(16.0)
            .unwrap_err()
            .contains("20.000 ms apart; that is not --quantum 16")
    );
}

#[test]
fn players_in_any_order_with_resends_count_each_input_once_at_its_first_arrival() {
    let players = [
        ("ann", session(1, 20.0, 0, 0.0), 20.0),
        ("bo", session(2, 20.0, 500, 1e4), 20.0),
        ("cy", session(3, 50.0, 0, 0.0), 50.0),
        // Too short to show a tick, so it gets the file's.
        ("di", session(4, 20.0, 0, 0.0)[..1].to_vec(), 20.0),
    ];
    let mut all = Vec::new();
    for (name, rows, _) in &players {
        let resent = rows.iter().map(|it| (it.0, it.1 + 33.0, it.2 - 33.0));
        all.extend(lines(name, rows));
        all.extend(lines(name, &Vec::from_iter(resent)));
    }
    let (mut shuffled, mut reversed) = (all.clone(), all.clone());
    shuffled.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    reversed.reverse();
    for order in [all, shuffled, reversed] {
        let file = HEADER.to_owned() + &order.concat();
        let captures = import::read_all(file.as_bytes(), &Options::default()).unwrap();
        assert_eq!(captures.len(), 4);
        for (name, inputs, quantum_ms) in &players {
            let capture = captures
                .iter()
                .find(|it| it.link.as_deref() == Some(name))
                .unwrap();
            assert_holds(capture, inputs, *quantum_ms);
            assert_eq!(capture.facts.duplicates, inputs.len() as u64);
            assert_eq!(rows(capture.clone()), rows(read(log(inputs))));
        }
    }
}

#[test]
fn ticks_and_clocks_that_start_again_or_wrap_lose_no_input_and_add_no_time() {
    let twice = |first_tick, start_ms| {
        [
            session(1, 20.0, 0, 0.0),
            session(2, 20.0, first_tick, start_ms),
        ]
        .concat()
    };
    let wrapped = twice(3_000, 6e4)
        .into_iter()
        .map(|it| (it.0 % 256, it.1, it.2));
    let cases = [
        twice(0, 3.6e6),
        twice(180_000, 3.6e6),
        twice(0, 0.0),
        twice(9_000, 0.0),
        wrapped.collect(),
    ];
    for rows in cases {
        let capture = read(log(&rows));
        assert_holds(&capture, &rows, 20.0);
        assert!((capture.facts.duration_ms - 120e3).abs() < 500.0);
    }
}

#[test]
fn a_clock_that_stands_at_the_logs_lead_replays_as_was_measured() {
    let capture = read(log(&session(1, 20.0, 0, 0.0)));
    let mut settings = Settings {
        pacing: Pacing::Deadline,
        // The earliest input had this slack, and gets the floor.
        start: Micros::millis(27),
        ..Settings::default()
    };
    (settings.timing.quantum, settings.timing.tick) = (Micros::millis(20), Micros::millis(20));
    let logged = measured(&capture).cost_ms(&settings).unwrap();
    let replayed = run(
        &capture.into_trace().unwrap(),
        &"none".parse().unwrap(),
        &settings,
        &mut (),
    );
    let replayed = replayed.unwrap().cost_ms();
    assert!(
        (replayed / logged - 1.0).abs() < 0.1,
        "{replayed} against {logged}"
    );
}

#[test]
fn given_the_client_its_own_steering_is_not_taken_for_the_link() {
    // On a steady link with an RTT of 60 ms, this client starts 90 ms early. It is told to slow down,
    // and does so by 1 ms a tick.
    let rows = (0..70).map(|tick: i64| {
        let slack = (93.0 - tick as f64).min(90.0);
        (tick, tick as f64 * 20.0 - slack, slack)
    });
    let file = log(&Vec::from_iter(rows));
    let spread = |client: Option<&str>| {
        let options = Options {
            client: client.map(|it| it.parse().unwrap()),
            ..Options::default()
        };
        let facts = import::read(file.as_bytes(), &options).unwrap().facts;
        facts.max_ms.unwrap() - facts.min_ms.unwrap()
    };
    assert_eq!(spread(None), 66.0);
    let left = spread(Some("direction:slew=0.05,aim=10"));
    assert!(left < 6.0, "{left}");
}

#[test]
fn a_wrong_sign_unit_or_cell_is_named() {
    let changed = |change: fn(Row) -> Row| {
        log(&Vec::from_iter(
            session(1, 20.0, 0, 0.0).into_iter().map(change),
        ))
    };
    for (file, cause) in [
        (changed(|it| (it.0, it.1, -it.2)), "seems to be lateness"),
        (
            changed(|it| (it.0, it.1 * 1e3, it.2)),
            "check the unit of the arrivals",
        ),
        (
            changed(|it| (it.0, it.1 / 1e3, it.2)),
            "check the unit of the arrivals",
        ),
        (
            format!("{HEADER}ann,1,5,\nann,2,25,3\n"),
            "line 2: \"\" in column \"slack_ms\" is not a slack",
        ),
        (
            "player,arrival_ms,slack_ms\nann,5,3\n".into(),
            "needs the columns tick,",
        ),
    ] {
        let message = refusal(file);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn players_who_cannot_be_told_apart_are_not_read_as_one() {
    let two = |header: &str, [first, second]: [&str; 2], options: &Options| {
        let [a, b] =
            [(first, 1), (second, 2)].map(|(id, seed)| lines(id, &session(seed, 20.0, 0, 0.0)));
        let mut rows = [a, b].concat();
        rows.sort_by_key(|row| row.split(',').nth(1).unwrap().parse::<u32>().unwrap());
        import::read_all((header.to_owned() + &rows.concat()).as_bytes(), options)
    };
    let (unnamed, usual) = (HEADER.replace("player", "slot"), Options::default());
    for (header, ids, words) in [
        (&*unnamed, ["1", "2"], "--link-column"),
        (HEADER, ["7.65612E+16"; 2], "rounded"),
    ] {
        let error = two(header, ids, &usual).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    for (column, links) in [("slot", 2), ("none", 1)] {
        let options = Options {
            link_column: Some(column.into()),
            ..Options::default()
        };
        assert_eq!(two(&unnamed, ["1", "2"], &options).unwrap().len(), links);
    }
}
