//! Buffering, extrapolation and prediction.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::*;

fn at(ms: i64) -> ServerTime {
    ServerTime::ZERO + Micros::millis(ms)
}

/// Command `k` holds `k`, and arrives at `arrivals[k]` ms. Returns each slot's fate as a letter,
/// and what each slot committed, `None` for standing still.
fn play(timing: Timing, arrivals: &[i64]) -> (String, Vec<Option<usize>>) {
    let mut buffer = InputBuffer::new(timing, CommandNumber::new(0));
    let (mut fates, mut commits) = (String::new(), Vec::new());
    for now in (0..arrivals.len() as i64).map(|tick| tick * 16) {
        let is_new = |&k: &usize| (now - 15..=now).contains(&arrivals[k]);
        for k in (0..arrivals.len()).filter(is_new) {
            buffer.insert(at(arrivals[k]), CommandNumber::new(k as i64), k);
        }
        while let Some(step) = buffer.poll(at(now)) {
            let (number, commit) = match step {
                Step::Due { fate, .. } => {
                    fates.push(match fate {
                        Fate::Extrapolated => 'e',
                        Fate::Predicted => 'p',
                        _ => '.',
                    });
                    continue;
                }
                Step::Run { number, command } | Step::Repeat { number, command } => {
                    (number, Some(command))
                }
                Step::StandStill { number } => (number, None),
            };
            assert_eq!(
                number.get(),
                commits.len() as i64,
                "slots commit once, in order"
            );
            commits.push(commit);
        }
        assert!(buffer.pending() <= timing.extrapolate);
    }
    (fates, commits)
}

#[test]
fn an_early_command_waits_and_one_on_the_dot_is_not_starved() {
    let mut buffer = InputBuffer::new(Timing::default(), CommandNumber::new(2));
    let (second, third) = (CommandNumber::new(2), CommandNumber::new(3));
    assert_eq!(buffer.insert(at(5), second, 'a'), Insert::Accepted);
    assert_eq!(buffer.insert(at(6), second, 'b'), Insert::Duplicate);
    assert_eq!(buffer.poll(at(31)), None);
    buffer.insert(at(48), third, 'c');
    let due = |number, ms| Step::Due {
        number,
        fate: Fate::OnTime {
            waited: Micros::millis(ms),
        },
    };
    let run = |number, command| Step::Run { number, command };
    let steps: Vec<_> = std::iter::from_fn(|| buffer.poll(at(48))).collect();
    assert_eq!(
        steps,
        [
            due(second, 27),
            run(second, 'a'),
            due(third, 0),
            run(third, 'c')
        ]
    );
}

#[test]
fn extrapolated_commands_run_when_they_come() {
    let (fates, commits) = play(Timing::default(), &[0, 60, 60, 60, 60]);
    assert_eq!(fates, ".eee.");
    assert_eq!(commits, [0, 1, 2, 3, 4].map(Some));
}

#[test]
fn past_the_limit_the_last_command_is_repeated_and_late_ones_are_discarded() {
    let (fates, commits) = play(Timing::default(), &[0, 90, 90, 90, 90, 90, 90]);
    assert_eq!(fates, ".eeepp.");
    assert_eq!(commits, [0, 0, 0, 0, 0, 0, 6].map(Some));
}

#[test]
fn after_half_a_second_the_player_stands_still() {
    let mut arrivals = [i64::MAX; 40];
    arrivals[0] = 0;
    let (_, commits) = play(Timing::default(), &arrivals);
    assert_eq!(commits.iter().position(Option::is_none), Some(32));
}

#[test]
fn a_client_that_is_always_a_little_late_is_predicted_only_under_the_run_rule() {
    let arrivals = [1, 17, 33, 49, 65, 81];
    assert_eq!(play(Timing::default(), &arrivals).0, "eeeppp");
    let mut timing = Timing::default();
    timing.predict_when = PredictWhen::Late;
    assert_eq!(
        play(timing, &arrivals),
        ("eeeeee".to_owned(), [0, 1, 2, 3, 4].map(Some).to_vec())
    );
}

#[test]
fn a_command_far_ahead_is_refused() {
    let mut buffer = InputBuffer::new(Timing::default(), CommandNumber::new(0));
    for number in [63, 225_000, i64::MAX] {
        assert_eq!(
            buffer.insert(at(0), CommandNumber::new(number), ()),
            Insert::TooEarly
        );
    }
    assert_eq!(
        buffer.insert(at(0), CommandNumber::new(62), ()),
        Insert::Accepted
    );
}

#[test]
fn in_any_order_of_arrival_fates_follow_the_definition() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    for _ in 0..50 {
        let late = rng.random_range(1..300);
        let arrivals: Vec<_> = (0..200)
            .map(|k| (k * 16 + rng.random_range(-60..late)).max(0))
            .collect();
        let mut run = 0;
        let fate = |(k, &arrival): (usize, &i64)| {
            run = if arrival > k as i64 * 16 { run + 1 } else { 0 };
            ['.', 'e', 'e', 'e', 'p'][run.min(4)]
        };
        let expected: String = arrivals.iter().enumerate().map(fate).collect();
        assert_eq!(play(Timing::default(), &arrivals).0, expected);
    }
}
