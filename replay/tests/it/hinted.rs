//! Replays of a game's own client, which obeys hints.

use slackline_replay::run::{Frames, RunError, Score, Settings, run};
use slackline_replay::{Profile, Trace};
use slackline_throttle::{Micros, Pacing};

fn settings(client: &str) -> Settings {
    let mut settings = Settings {
        client: Some(client.parse().unwrap()),
        frames: Frames::Steady(237.0),
        ..Settings::default()
    };
    (settings.timing.quantum, settings.timing.tick) = (Micros::millis(20), Micros::millis(20));
    settings
}

fn play(trace: &Trace, policy: &str, settings: &Settings) -> Result<Score, RunError> {
    run(trace, &policy.parse().unwrap(), settings, &mut ())
}

fn steady() -> Trace {
    let rows = (0..=6000).map(|row| (Micros::millis(row * 10), Some(Micros::millis(30))));
    Trace::from_rows(rows).unwrap()
}

#[test]
fn on_a_steady_link_a_games_own_controller_settles_at_its_aim() {
    // A hint of 17 is from 17 to 18 ms left, and a depth of 2 is from 40 to 60 ms.
    for (client, slack) in [
        ("time-left:aim=17", 16.9..18.0),
        ("depth:aim=2", 40.0..60.0),
    ] {
        let settings = Settings {
            pacing: Pacing::Deadline,
            ..settings(client)
        };
        let score = play(&steady(), "game", &settings).unwrap();
        assert!(slack.contains(&score.buffering_ms()), "{client}: {score:?}");
        assert_eq!((score.commands, score.starved_share()), (2701, 0.0));
    }
}

#[test]
fn an_overtaken_input_is_late_unless_the_games_server_does_not_report_it() {
    let delay = |row| Micros::millis(if row % 100 < 2 { 200 } else { 30 });
    let trace =
        Trace::from_rows((0..=6000).map(|row| (Micros::millis(row * 10), Some(delay(row)))))
            .unwrap();
    let starved = |client| {
        play(&trace, "constant:margin=20", &settings(client))
            .unwrap()
            .starved_share()
    };
    assert!((0.015..0.025).contains(&starved("time-left")));
    assert_eq!(starved("ddnet:gap=0"), 0.0);
}

#[test]
fn a_client_that_skips_ticks_is_not_starved_for_it() {
    let score = play(&steady(), "forecast", &settings("ddnet:gap=50")).unwrap();
    assert!((899..=901).contains(&score.commands), "{score:?}");
    assert!(score.starved_share() < 0.005, "{score:?}");
}

#[test]
fn steering_does_not_chase_its_own_corrections() {
    // This policy holds the offset above the min need. If the need fell as the client obeyed, or
    // rose as the model did, the slack would run away from its margin.
    for client in ["ddnet", "time-left", "depth", "direction"] {
        let score = play(&steady(), "constant:margin=35", &settings(client)).unwrap();
        assert!(
            (31.0..40.0).contains(&score.buffering_ms()),
            "{client}: {score:?}"
        );
    }
}

#[test]
fn forecast_beats_ddnets_controller_over_simulated_links_of_every_kind() {
    let traces = Profile::ALL
        .iter()
        .map(|it| it.generate(3, Micros::millis(60_000)));
    let [mut own, mut ours] = [0.0; 2];
    for trace in traces {
        own += play(&trace, "game", &settings("ddnet")).unwrap().cost_ms();
        ours += play(&trace, "forecast", &settings("ddnet"))
            .unwrap()
            .cost_ms();
    }
    assert!(ours < 0.95 * own, "{ours} against {own}");
}

#[test]
fn what_cannot_run_with_a_client_or_without_one_is_refused() {
    let without = play(&steady(), "game", &Settings::default());
    assert_eq!(without, Err(RunError::GameNeedsClient));
    let with = play(&steady(), "hindsight", &settings("ddnet"));
    assert_eq!(with, Err(RunError::HindsightWithClient));
}
