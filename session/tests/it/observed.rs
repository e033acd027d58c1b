//! Observing and steering a game's own client. The client here shares no code with the session's
//! model of it, and differs from it: it moves at a speed that its last hint sets.

use std::collections::VecDeque;

use slackline_rows::Counters;
use slackline_session::{
    Config, Event, Micros, ObservedSession, Policies, Response, ServerTime, Timing, Warning,
};

const TICK_MS: f64 = 20.0;

fn session(response: Option<&str>, policy: &str) -> ObservedSession {
    let mut timing = Timing::default();
    timing.quantum = Micros::from_ms(TICK_MS);
    let response = response.map(|text| text.parse().unwrap());
    let policies = Policies::new(policy.parse().unwrap());
    ObservedSession::new(&Config::new(timing).unwrap(), response, &policies)
}

/// What a session has reported.
#[derive(Default)]
struct Report {
    counters: Counters,
    warnings: Vec<Warning>,
    exposures: u32,
}

impl Report {
    fn poll(&mut self, session: &mut ObservedSession) {
        while let Some(event) = session.poll_event() {
            match event {
                Event::Interval(interval) => self.counters.merge(&interval.counters),
                Event::Warning(warning) => self.warnings.push(warning),
                Event::Exposed(_) => self.exposures += 1,
                _ => {}
            }
        }
    }
}

/// Observes inputs that are given as a tick, when it was due, and the slack.
fn observe(inputs: impl IntoIterator<Item = (i64, f64, f64)>) -> Report {
    let (mut session, mut report) = (session(None, "game"), Report::default());
    let mut now = ServerTime::ZERO;
    for (tick, due, slack) in inputs {
        now = ServerTime::from_ms(due - slack);
        assert_eq!(
            session.handle_input(now, tick, Micros::from_ms(slack)),
            None
        );
        report.poll(&mut session);
    }
    session.close(now);
    report.poll(&mut session);
    report
}

#[test]
fn a_tick_with_no_input_is_not_late_and_an_input_sent_twice_counts_once() {
    let slack = |n| if n % 50 == 0 { -4.0 } else { 15.0 };
    let input = |n: i64| (3 * n, 3.0 * n as f64 * TICK_MS, slack(n));
    let report = observe((1..=1000).flat_map(|n| [input(n), input(n)]));
    let counters = report.counters;
    assert_eq!((counters.commands, counters.starved()), (1000, 20));
    assert_eq!(counters.buffering_us, 980 * 15_000);
    assert_eq!((counters.blamed_network, counters.ends), (0, 1));
    assert_eq!(counters.played_us, (999 * 60 + 19) * 1000);
    assert_eq!((report.exposures, report.warnings), (1, vec![]));
}

#[test]
fn a_copy_of_an_input_does_not_hand_a_steered_client_back_to_the_game() {
    let mut session = session(Some("time-left"), "forecast");
    let mut input = |tick: i64, slack_ms: i64| {
        let arrival = ServerTime::new((tick * 20 - slack_ms) * 1000);
        session.handle_input(arrival, tick, Micros::millis(slack_ms))
    };
    input(10, 30);
    let hint = input(11, 30);
    assert!(hint.is_some());
    assert_eq!(input(10, 10), hint);
}

#[test]
fn ticks_that_start_again_are_counted_and_a_pause_is_time_away() {
    let first_map = (0..500).map(|n| (9000 + n, n as f64 * TICK_MS, 10.0));
    let second_map = (0..500).map(|n| (n, 19_980.0 + n as f64 * TICK_MS, 10.0));
    let report = observe(first_map.chain(second_map));
    assert_eq!(
        (report.counters.commands, report.counters.away_us),
        (1000, 10_000_000)
    );
    assert_eq!(report.warnings, []);
}

#[test]
fn only_a_session_that_ends_long_after_its_last_input_ends_in_silence() {
    for (end_ms, silent_ends) in [(500.0, 0), (20_000.0, 1)] {
        let (mut session, mut report) = (session(None, "game"), Report::default());
        session.handle_input(ServerTime::ZERO, 1, Micros::millis(20));
        session.close(ServerTime::from_ms(end_ms));
        report.poll(&mut session);
        assert_eq!(report.counters.silent_ends, silent_ends);
    }
}

#[test]
fn a_quantum_that_is_not_the_games_tick_brings_a_warning() {
    let report = observe((0..500).map(|n| (n, n as f64 * 1000.0 / 60.0, 10.0)));
    assert_eq!(report.warnings, [Warning::WrongQuantum]);
}

#[test]
fn wild_numbers_neither_panic_nor_swamp_the_sums() {
    for response in ["ddnet", "depth", "direction"] {
        let (mut session, mut report) = (session(Some(response), "forecast"), Report::default());
        let wild = [i64::MIN, -1, 0, 1, 1 << 40, i64::MAX];
        for (n, (tick, slack)) in (0..).zip(wild.iter().flat_map(|&a| wild.map(|b| (a, b)))) {
            session.handle_input(ServerTime::new(n * 20_000), tick, Micros::new(slack));
        }
        session.close(ServerTime::new(1_000_000));
        report.poll(&mut session);
        assert_eq!(report.counters.refused, 12);
        assert!(report.counters.buffering_us < 100);
    }
}

/// The cost of the second of two minutes, in milliseconds, and the warnings. The client moves its
/// offset by `speed(hint)` milliseconds a second. Its link has `jitter` and a step every 15 s.
fn play(
    response: &str,
    policy: &str,
    jitter: f64,
    speed: impl Fn(f64) -> f64,
) -> (f64, Vec<Warning>) {
    let (mut session, mut report) = (session(Some(response), policy), Report::default());
    let model: Response = response.parse().unwrap();
    let (mut offset, mut velocity, mut seed) = (60.0, 0.0, 7_u64);
    let (mut hints, mut cost) = (VecDeque::new(), 0.0);
    for tick in 0..6000 {
        let due = tick as f64 * TICK_MS;
        while let Some((_, hint)) = hints.pop_front_if(|(at, _)| *at <= due - offset) {
            velocity = speed(hint);
        }
        offset += velocity * TICK_MS / 1e3;
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let noise = jitter * (seed >> 40) as f64 / (1 << 24) as f64;
        let slack = offset - (25.0 + 12.0 * (tick / 750 % 2) as f64 + noise);
        let (arrival, measured) = (ServerTime::from_ms(due - slack), Micros::from_ms(slack));
        let mut ours = None;
        let allocations =
            allocation_counter::measure(|| ours = session.handle_input(arrival, tick, measured));
        assert_eq!(allocations.count_total, 0);
        let own = model.own_hint(measured, Micros::from_ms(TICK_MS));
        hints.push_back((arrival.ms() + 25.0, ours.map_or(own, |it| it.value) as f64));
        report.poll(&mut session);
        if tick >= 3000 {
            cost += if slack < 0.0 { 500.0 } else { slack };
        }
    }
    (cost / 3000.0, report.warnings)
}

type Speed = fn(f64) -> f64;

#[test]
fn steering_lowers_the_cost_under_every_kind_of_hint() {
    let clients: [(&str, Speed); 3] = [
        ("time-left:aim=25", |left| {
            (2.0 * (25.0 - left)).clamp(-100.0, 100.0)
        }),
        ("depth", |depth| {
            (2.0 * TICK_MS * (2.0 - depth)).clamp(-100.0, 100.0)
        }),
        ("direction", |sign| 50.0 * sign),
    ];
    for (response, speed) in clients {
        let (own, _) = play(response, "game", 6.0, speed);
        let (ours, warnings) = play(response, "forecast", 6.0, speed);
        assert!(ours < 0.7 * own, "{response}: {ours} against {own}");
        assert_eq!(warnings, []);
    }
}

#[test]
fn a_model_that_is_somewhat_wrong_still_gains() {
    for gain in [0.6, 1.6] {
        let speed = |left: f64| gain * (2.0 * (25.0 - left)).clamp(-100.0, 100.0);
        let (own, _) = play("time-left:aim=25", "game", 6.0, speed);
        let (ours, warnings) = play("time-left:aim=25", "forecast", 6.0, speed);
        assert!(ours < 0.7 * own, "{gain}: {ours} against {own}");
        assert_eq!(warnings, []);
    }
}

#[test]
fn it_steps_back_from_a_client_that_does_not_respond_as_its_model_says() {
    let clients: [(&str, Speed); 4] = [
        ("deaf", |_| 0.0),
        ("aims higher", |left| {
            (2.0 * (60.0 - left)).clamp(-100.0, 100.0)
        }),
        ("aims lower", |left| {
            (2.0 * (10.0 - left)).clamp(-100.0, 100.0)
        }),
        ("six times as eager", |left| 12.0 * (25.0 - left)),
    ];
    for (name, speed) in clients {
        let (own, _) = play("time-left:aim=25", "game", 6.0, speed);
        let (ours, warnings) = play("time-left:aim=25", "forecast", 6.0, speed);
        assert_eq!(warnings, [Warning::SteppedBack], "{name}");
        // The eager client swings until that is noticed, each time that steering is tried again.
        let limit = if name.contains("eager") { 2.5 } else { 1.05 };
        assert!(ours < limit * own, "{name}: {ours} against {own}");
    }
}
