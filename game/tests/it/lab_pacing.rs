//! Frame pacing in the real client.

use slackline_game::Policies;
use slackline_game::harness::{Event, Harness};
use slackline_game::lab::Setup;
use slackline_throttle::{Micros, ServerTime};

/// How far the world's time moves on a frame, at least and at most, on a 60 Hz heartbeat.
fn world_steps(frame_pacing: bool) -> (f64, f64) {
    let mut setup = Setup::new(Policies::new("fixed:margin=2".parse().unwrap()));
    setup.frames = Some([16_700, 24_800, 10_700, 14_467].map(Micros::new).into());
    (setup.frame_pacing, setup.up) = (frame_pacing, Micros::millis(30));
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
    steps.fold((f64::MAX, 0.0), |(least, most), step| {
        (step.min(least), step.max(most))
    })
}

#[test]
fn a_paced_client_moves_the_world_evenly_through_a_heartbeat() {
    assert_eq!(world_steps(false), (10.7, 24.8));
    let (least, most) = world_steps(true);
    assert!(least > 16.6 && most < 16.75, "{least} to {most}");
}
