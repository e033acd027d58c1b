use slackline_replay::Profile;
use slackline_throttle::Micros;

use super::*;

fn conditions(up: i64, down: i64) -> Conditions {
    let policy = "fixed:window=1s,margin=2".parse().unwrap();
    Conditions::new(Micros::millis(up), Micros::millis(down), policy)
}

fn film(name: &str, conditions: &Conditions) -> Film {
    let scene = SCENES.iter().find(|scene| scene.name == name).unwrap();
    Film::shoot(scene, conditions).unwrap()
}

#[track_caller]
fn times(film: &Film, words: &str) -> [f64; 3] {
    let moment = film.moments.iter().find(|one| one.what.contains(words));
    let moment = moment.unwrap();
    moment
        .ms
        .map(|ms| ms.unwrap_or_else(|| panic!("{moment:?}")))
}

#[test]
fn a_move_takes_the_uplink_to_the_server_and_the_downlink_from_there() {
    for (up, down) in [(20, 200), (200, 20)] {
        let [shooter, server, victim] = times(&film("drop-shot", &conditions(up, down)), "drop");
        // On top of a link come at most a frame and a tick, or the wait for a snapshot.
        let extra = [server - victim - up as f64, shooter - server - down as f64];
        assert!(extra.iter().all(|ms| (0.0..60.0).contains(ms)), "{extra:?}");
    }
}

#[test]
fn on_a_slow_link_the_victim_is_hit_in_cover_and_the_shooter_fired_in_the_open() {
    let film = film("behind-wall", &conditions(100, 100));
    let (covered, dead) = (times(&film, "behind the wall"), times(&film, "dies"));
    assert!(times(&film, "fires")[0] < covered[0]);
    assert!(covered[1] < dead[1] && covered[2] + 200.0 < dead[2]);
}

#[test]
fn the_peeker_sees_first_by_more_than_the_round_trip() {
    let [shooter, _, victim] = times(&film("peek", &conditions(60, 60)), "see each other");
    assert!((120.0..220.0).contains(&(victim - shooter)));
}

#[test]
fn a_seed_picks_the_noise() {
    let mut rough = conditions(30, 30);
    rough.noise = Noise::Like(Profile::Cellular);
    let first = film("peek", &rough);
    assert!(first == film("peek", &rough));
    rough.seed += 1;
    assert!(first != film("peek", &rough));
}

#[test]
fn a_filmed_test_shows_the_delay_that_it_measures() {
    let conditions = conditions(70, 30);
    let film = Film::of_test(crate::lab::Test::ScreenToScreen, &conditions).unwrap();
    let [own, _, opponent] = times(&film, "turned");
    let measures = crate::lab::run(crate::lab::Test::ScreenToScreen, &conditions.setup()).unwrap();
    let (measured, seen) = (measures[0].mean.unwrap(), opponent - own);
    // The test counts from the press, which comes up to two frames before it is drawn.
    assert!(
        (0.0..34.0).contains(&(measured - seen)),
        "{measured} {seen}"
    );
    assert!(Film::of_test(crate::lab::Test::Input, &conditions).is_err());
}

#[test]
fn without_compensation_the_skipper_waits_a_round_trip_for_the_rudder() {
    let mut slow = conditions(100, 100);
    let [at_once, ..] = times(&film("sailing", &slow), "rudder");
    slow.compensation = false;
    let [late, ..] = times(&film("sailing", &slow), "rudder");
    assert!(
        (200.0..300.0).contains(&(late - at_once)),
        "{at_once} {late}"
    );
}

#[test]
fn the_server_steers_only_under_contingency_control() {
    for contingency in [false, true] {
        let mut slow = conditions(250, 250);
        slow.contingency = contingency;
        let film = film("jet-car", &slow);
        let [driver, server, _] = times(&film, "appears");
        assert!(driver - server >= 250.0);
        assert_eq!(film.moments[2].ms[1].is_some(), contingency);
    }
}
