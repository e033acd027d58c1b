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
    Playback::record(name, setup.clone(), 1).unwrap()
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
    assert!(Playback::record("test:input", setup, 1).is_err());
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
fn each_repeat_is_recorded_as_it_was_measured() {
    let mut setup = setup(30, 30);
    (setup.link, setup.repeats) = (Link::generated(Profile::Cellular, 1), 3);
    for (name, test) in tests() {
        let measures = run(test, &setup).unwrap();
        let films = [1, 2, 3].map(|repeat| Playback::record(&name, setup.clone(), repeat).unwrap());
        for (index, measure) in measures.iter().enumerate() {
            let values = films.each_ref().map(|film| film.measures[index].value);
            assert_eq!(&Measure::new(measure.name.clone(), &values), measure);
            assert_eq!(&films[0].measures[index].measure, measure);
        }
    }
    for repeat in [0, 4] {
        assert!(Playback::record("test:damage", setup.clone(), repeat).is_err());
    }
}

#[test]
fn a_run_depends_on_its_seed() {
    let mut setup = setup(30, 30);
    let first = run(Test::Damage, &setup).unwrap();
    setup.seed += 1;
    assert_ne!(first, run(Test::Damage, &setup).unwrap());
}

#[test]
fn the_worst_repeat_is_a_missed_one_or_has_the_worst_value() {
    let worst = |name: &str, last| {
        Reading::new(name.into(), &[Some(0.0), Some(1.0), last], None).worst_repeat
    };
    assert_eq!(worst("total_ms", Some(0.5)), 2);
    assert_eq!(worst("total_ms", None), 3);
    assert_eq!(worst("hit_share", Some(0.5)), 1);
}

#[test]
fn a_playback_of_too_many_views_says_that_it_is_cut() {
    let mut setup = setup(1000, 1000);
    assert!(!record("sailing", &setup).is_cut);
    (setup.fps, setup.repeats) = (1000, 1);
    let playback = record("test:stance", &setup);
    assert!(playback.is_cut && playback.views[0].len() == MAX_VIEWS);
    assert_eq!(
        playback.length_ms,
        playback.views[0][MAX_VIEWS - 1]
            .ms
            .min(playback.views[2][MAX_VIEWS - 1].ms)
    );
}
