//! The arena's tests, against what the link and the rates say that they must give.

use std::collections::HashMap;

use slackline_game::Policies;
use slackline_game::lab::{Setup, Test, run};
use slackline_replay::{Link, OneWay, Trace};
use slackline_throttle::{Micros, PredictWhen};

fn behind(policy: &str, up: i64, down: i64) -> Setup {
    let link = Link::steady(Micros::millis(up), Micros::millis(down));
    Setup::new(Policies::new(policy.parse().unwrap()), link)
}

/// Each measure's mean, of a run in which no repeat was missed.
#[track_caller]
fn means(test: Test, setup: &Setup) -> HashMap<String, f64> {
    let measures = run(test, setup).unwrap();
    assert!(measures.iter().all(|it| it.count == 50), "{measures:?}");
    measures
        .into_iter()
        .map(|it| (it.name, it.mean.unwrap()))
        .collect()
}

#[track_caller]
fn near(value: f64, expected: f64, within: f64) {
    assert!(
        (value - expected).abs() <= within,
        "{value} is not {expected} ± {within}"
    );
}

#[test]
fn the_parts_of_a_press_are_those_of_the_link_and_the_rates() {
    let mut setup = behind("constant:margin=40", 70, 20);
    setup.policies.deadline_pacing = true;
    let parts = means(Test::ScreenToScreen, &setup);
    near(parts["uplink_ms"], 70.0, 1e-9);
    near(parts["downlink_ms"], 20.0, 1e-9);
    near(parts["buffer_ms"], 40.0, 0.2);
    // Half a quantum; no tick or one, equally often; a snapshot, the margin and half a frame.
    near(parts["frame_ms"], 8.0, 2.0);
    near(parts["tick_ms"], 8.0, 3.5);
    near(parts["interpolation_ms"], 32.0 + 4.0 + 8.3, 2.5);
    near(parts.values().sum::<f64>(), 2.0 * parts["total_ms"], 1e-6);

    let own = means(Test::Input, &behind("constant:margin=40", 70, 20));
    near(own["total_ms"], 8.3, 2.0);
    near(
        own["confirmed_ms"],
        8.0 + 70.0 + 40.0 + 8.0 + 20.0 - 8.3,
        6.0,
    );
}

#[test]
fn feedback_takes_the_link_of_whoever_gets_it() {
    let mut setup = behind("fixed:margin=2", 30, 50);
    let before = [Test::Damage, Test::HitMarker].map(|test| means(test, &setup)["total_ms"]);
    setup.opponent_ping = Some(Micros::millis(300));
    near(
        means(Test::Damage, &setup)["total_ms"],
        before[0] + 100.0,
        6.0,
    );
    near(means(Test::HitMarker, &setup)["total_ms"], before[1], 6.0);
}

#[test]
fn only_the_attackers_time_to_kill_grows_with_ping() {
    for policy in ["none", "fixed", "forecast"] {
        let [low, middle, high] =
            [9, 61, 109].map(|half| means(Test::TimeToKill, &behind(policy, half, half)));
        for (name, slope) in [
            ("attacker_ms", 1.0),
            ("victim_ms", 0.0),
            ("observer_ms", 0.0),
        ] {
            near((middle[name] - low[name]) / 104.0, slope, 0.1);
            near((high[name] - middle[name]) / 96.0, slope, 0.1);
        }
        // Two waits of the rifle.
        near(low["observer_ms"], 192.0, 5.0);
    }
}

#[test]
fn a_leading_head_takes_its_lead_from_the_peekers_advantage() {
    let mut setup = behind("fixed:margin=2", 40, 40);
    let (even, press) = (
        means(Test::LineOfSight, &setup),
        means(Test::ScreenToScreen, &setup),
    );
    // The peeker sees its own move after the frame's part, and the holder after all of it.
    near(even["left_ms"], press["total_ms"] - press["frame_ms"], 20.0);
    near(even["left_ms"], even["right_ms"], 5.0);
    setup.head_lead = [-30, 50].map(Micros::millis);
    let uneven = means(Test::LineOfSight, &setup);
    near(uneven["left_ms"], even["left_ms"] + 30.0, 5.0);
    near(uneven["right_ms"], even["right_ms"] - 50.0, 5.0);
}

#[test]
fn a_change_of_stance_takes_its_height_and_for_an_opponent_the_way_there() {
    let setup = behind("fixed:margin=2", 40, 40);
    let (times, press) = (
        means(Test::Stance, &setup),
        means(Test::ScreenToScreen, &setup),
    );
    assert_eq!(times.len(), 12);
    for (change, mm) in [
        ("stand_to_crouch", 600.0),
        ("prone_to_crouch", 800.0),
        ("stand_to_prone", 1400.0),
    ] {
        let own = times[&format!("{change}_own_ms")];
        near(own, mm / 7.0, 10.0);
        near(
            times[&format!("{change}_opponent_ms")] - own,
            press["total_ms"] - press["frame_ms"],
            8.0,
        );
    }
}

#[test]
fn a_drop_shot_misses_past_the_bound_on_rewind() {
    let mut setup = behind("fixed:margin=2", 200, 200);
    near(means(Test::DropShot, &setup)["hit_share"], 1.0, 0.0);
    setup.server.max_rewind = Micros::millis(100);
    near(means(Test::DropShot, &setup)["hit_share"], 0.0, 0.0);
}

#[test]
fn a_victim_runs_on_into_cover_for_both_round_trips() {
    let [close, far] =
        [20, 70].map(|half| means(Test::BehindWall, &behind("fixed:margin=2", half, half)));
    // Each round trip is 100 ms longer, and a player runs 6 mm in one.
    near(far["depth_mm"] - close["depth_mm"], 1200.0, 60.0);
    near(
        far["server_depth_mm"] - close["server_depth_mm"],
        600.0,
        60.0,
    );
    near(far["in_cover_ms"], far["depth_mm"] / 6.0, 17.0);
}

#[test]
fn who_shot_first_dies_first_when_its_uplink_eats_the_head_start() {
    // The head start is even from 0 to 100 ms, and a tie within a tick kills both.
    for (up, share, within) in [(0, 0.0, 0.05), (58, 0.5, 0.2), (150, 1.0, 0.0)] {
        let mut setup = behind("fixed:margin=2", up, 0);
        setup.opponent_ping = Some(Micros::ZERO);
        near(
            means(Test::Trade, &setup)["first_dies_first_share"],
            share,
            within,
        );
    }
}

#[test]
fn bursts_stall_and_jump_until_the_throttle_and_extrapolation_even_them() {
    let mut setup = behind("forecast", 0, 0);
    setup.link.up.burst = Micros::millis(200);
    (setup.server.timing.tick, setup.server.snapshot_ticks) = (Micros::new(33_333), 1);
    let even = means(Test::Smoothness, &setup);
    assert_eq!((even["stalls_per_s"], even["jumps_per_s"]), (0.0, 0.0));
    assert!(even["speed_error_share"] < 0.02);

    setup.policies.command = "none".parse().unwrap();
    setup.server.show_extrapolation = false;
    (
        setup.server.timing.extrapolate,
        setup.server.timing.predict_when,
    ) = (64, PredictWhen::Late);
    let raw = means(Test::Smoothness, &setup);
    // One of each for every burst.
    near(raw["stalls_per_s"], 5.0, 0.3);
    near(raw["jumps_per_s"], 5.0, 0.3);
}

#[test]
fn a_dead_link_gives_missed_repeats_and_no_figures() {
    let rows = (0..100).map(|row| {
        (
            Micros::millis(row * 1_000_000),
            (row == 0).then_some(Micros::ZERO),
        )
    });
    let mut setup = behind("fixed", 0, 0);
    setup.link.up = OneWay::playing(Trace::from_rows(rows).unwrap());
    setup.link.down = setup.link.up.clone();
    setup.repeats = 2;
    for &test in Test::ALL
        .iter()
        .filter(|&&test| test != Test::Misprediction)
    {
        for measure in run(test, &setup).unwrap() {
            let expected = (test == Test::DropShot).then_some(0.0);
            assert_eq!(measure.mean, expected, "{test:?}: {}", measure.name);
        }
    }
}
