use slackline_replay::{Link, Profile};
use slackline_throttle::Micros;

use super::*;
use crate::Policies;
use crate::lab::run;

fn setup(up: i64, down: i64) -> Setup {
    let policies = Policies::new("fixed:window=1s,margin=2".parse().unwrap());
    Setup::new(
        policies,
        Link::steady(Micros::millis(up), Micros::millis(down)),
    )
}

fn record(name: &str, setup: &Setup) -> Playback {
    Playback::record(name, setup.clone()).unwrap()
}

#[track_caller]
fn times(playback: &Playback, words: &str) -> [f64; 3] {
    let moment = playback.moments.iter().find(|one| one.what.contains(words));
    let moment = moment.unwrap();
    moment
        .ms
        .map(|ms| ms.unwrap_or_else(|| panic!("{moment:?}")))
}

#[test]
fn a_move_takes_the_uplink_to_the_server_and_the_downlink_from_there() {
    for (up, down) in [(20, 200), (200, 20)] {
        let [shooter, server, victim] = times(&record("drop-shot", &setup(up, down)), "drop");
        // On top of a link come at most a frame and a tick, or the wait for a snapshot.
        let extra = [server - victim - up as f64, shooter - server - down as f64];
        assert!(extra.iter().all(|ms| (0.0..60.0).contains(ms)), "{extra:?}");
    }
}

#[test]
fn on_a_slow_link_the_victim_is_hit_in_cover_and_the_shooter_fired_in_the_open() {
    let playback = record("behind-wall", &setup(100, 100));
    let (covered, dead) = (
        times(&playback, "behind the wall"),
        times(&playback, "dies"),
    );
    assert!(times(&playback, "fires")[0] < covered[0]);
    assert!(covered[1] < dead[1] && covered[2] + 200.0 < dead[2]);
}

#[test]
fn the_peeker_sees_first_by_more_than_the_round_trip() {
    let [shooter, _, victim] = times(&record("peek", &setup(60, 60)), "see each other");
    assert!((120.0..220.0).contains(&(victim - shooter)));
}

#[test]
fn a_seed_picks_the_noise() {
    let mut rough = setup(30, 30);
    rough.link = Link::generated(Profile::Cellular, 1);
    let first = record("peek", &rough);
    assert!(first == record("peek", &rough));
    rough.seed += 1;
    assert!(first != record("peek", &rough));
}

#[test]
fn a_recorded_test_shows_the_delay_that_it_measures() {
    let setup = Setup {
        repeats: 1,
        ..setup(70, 30)
    };
    let playback = record("test:screen-to-screen", &setup);
    let [own, _, opponent] = times(&playback, "turned");
    let measures = run(Test::ScreenToScreen, &setup).unwrap();
    let (measured, seen) = (measures[0].mean.unwrap(), opponent - own);
    // The test counts from the press, which comes up to two frames before it is drawn.
    assert!(
        (0.0..34.0).contains(&(measured - seen)),
        "{measured} {seen}"
    );
    assert!(Playback::record("test:input", setup).is_err());
}

#[test]
fn without_compensation_the_skipper_waits_a_round_trip_for_the_rudder() {
    let mut slow = setup(100, 100);
    let [at_once, ..] = times(&record("sailing", &slow), "rudder");
    slow.compensation = false;
    let [late, ..] = times(&record("sailing", &slow), "rudder");
    assert!(
        (200.0..300.0).contains(&(late - at_once)),
        "{at_once} {late}"
    );
}

#[test]
fn the_server_steers_only_under_contingency_control() {
    for contingency in [false, true] {
        let mut slow = setup(250, 250);
        slow.server.contingency = contingency;
        let playback = record("jet-car", &slow);
        let [driver, server, _] = times(&playback, "appears");
        assert!(driver - server >= 250.0);
        assert_eq!(playback.moments[2].ms[1].is_some(), contingency);
    }
}

#[test]
fn a_run_depends_on_its_seed_and_not_on_being_recorded() {
    let mut setup = setup(30, 30);
    let mut scenario = Scenario::new(setup.clone()).unwrap();
    scenario.views = Some(Default::default());
    Test::Damage.play(&mut scenario).unwrap();
    assert_eq!(scenario.game.server().players(), scenario.roles.len());
    assert!(
        scenario
            .views
            .iter()
            .flatten()
            .all(|views| views.len() > 50)
    );

    let recorded = scenario.measures();
    assert_eq!(recorded[0].count, 50);
    assert_eq!(recorded, run(Test::Damage, &setup).unwrap());
    setup.seed += 1;
    assert_ne!(recorded, run(Test::Damage, &setup).unwrap());
}
