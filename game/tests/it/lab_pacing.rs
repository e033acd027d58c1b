//! Frame pacing in the real client.

use slackline_game::Policies;
use slackline_game::harness::{Event, Harness};
use slackline_game::lab::Setup;
use slackline_replay::Link;
use slackline_throttle::{Micros, ServerTime};

/// How far the world's time moves on a frame, the minimum and the maximum, on a 60 Hz heartbeat.
fn world_steps(frame_pacing: bool) -> (f64, f64) {
    let link = Link::steady(Micros::millis(30), Micros::ZERO);
    let setup = Setup {
        frames: Some([16_700, 24_800, 10_700, 14_467].map(Micros::new).into()),
        frame_pacing,
        ..Setup::new(Policies::new("fixed:margin=2".parse().unwrap()), link)
    };
    let mut game = Harness::new(setup.server.clone(), ServerTime::ZERO).unwrap();
    let id = game.join(setup.player(0), &setup.policies).unwrap();
    game.run_for(Micros::millis(10_000));
    let (until, mut times) = (game.now() + Micros::millis(10_000), Vec::new());
    while let Some(event) = game.step(until) {
        if event == Event::Frame(id) {
            times.push(game.client(id).view().time.unwrap());
        }
    }
    assert!(game.log(id).flags.is_empty());
    let steps = times.windows(2).map(|two| (two[1] - two[0]).ms());
    steps.fold((f64::MAX, 0.0), |(min, max), step| {
        (step.min(min), step.max(max))
    })
}

#[test]
fn a_paced_client_moves_the_world_evenly_through_a_heartbeat() {
    assert_eq!(world_steps(false), (10.7, 24.8));
    let (min, max) = world_steps(true);
    assert!(min > 16.6 && max < 16.75, "{min} to {max}");
}
