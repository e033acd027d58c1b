//! What rows say of how a session ended, and of how its client really paced.

use slackline_rows::Counters;
use slackline_session::*;

use crate::pair::{Pair, policy};

/// Six seconds of play, `dead_ms` with a dead uplink, `after_ms` more of play, and the end.
fn session(dead_ms: i64, after_ms: i64) -> Counters {
    let mut pair = Pair::new(&Config::default(), &policy("fixed:margin=8"));
    let mut total = Counters::default();
    for (length, loss) in [(6_000, 0.0), (dead_ms, 1.0), (after_ms, 0.0)] {
        pair.loss = loss;
        total.merge(&pair.run(length).total());
    }
    pair.server.close(pair.now());
    while let Some(event) = pair.server.poll_event() {
        if let Event::Interval(interval) = event {
            total.merge(&interval.counters);
        }
    }
    total
}

#[test]
fn a_link_that_dies_for_good_scores_no_better_than_one_that_recovers() {
    let (died, recovered) = (session(20_000, 0), session(20_000, 1_000));
    let share = |it: Counters| f64::from(it.starved()) / f64::from(it.commands);
    assert!(share(died) >= share(recovered), "{died:?} {recovered:?}");
    // 20 s are 1,250 commands, of which the first few were already on their way.
    assert!((1_240..=1_250).contains(&died.blamed_network), "{died:?}");
    assert_eq!((died.silent_ends, died.away_us), (1, 0));
    assert_eq!(
        (died.ends, recovered.ends, recovered.silent_ends),
        (1, 1, 0)
    );
    assert_eq!(session(100, 0).silent_ends, 0);
}

#[test]
fn a_session_that_ends_just_as_an_interval_closes_still_marks_its_end() {
    let mut pair = Pair::new(&Config::default(), &policy("fixed"));
    while pair.run(1).total().commands == 0 {}
    pair.server.close(pair.now());
    let Some(Event::Interval(last)) = pair.server.poll_event() else {
        panic!("closing gives an interval");
    };
    assert_eq!((last.counters.ends, last.counters.commands), (1, 0));
}

#[test]
fn a_client_that_ignores_its_deadlines_is_seen_to() {
    let mut policies = policy("fixed:margin=8");
    policies.deadline_pacing = true;
    // A client that runs every millisecond meets each deadline.
    for (frame_ms, is_unpaced) in [(1, false), (7, true), (17, true)] {
        let mut pair = Pair::new(&Config::default(), &policies);
        pair.frame_ms = frame_ms;
        let seen = pair
            .run(11_000)
            .events
            .into_iter()
            .filter_map(|event| match event {
                Event::Interval(interval) => Some(interval.is_unpaced),
                _ => None,
            });
        assert_eq!(Vec::from_iter(seen), [is_unpaced; 2], "{frame_ms} ms");
    }
}
