//! What each policy does with a link whose needs are known.

use proptest::{prelude::*, test_runner::RngSeed};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::*;

use crate::link::{Link, THROTTLING};

fn rough(seed: u64) -> impl FnMut(usize) -> f64 {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    move |frame| rng.random_range(20.0..30.0) + if frame % 50 < 6 { 70.0 } else { 0.0 }
}

fn target_ms(policy: &str, delay_ms: impl FnMut(usize) -> f64) -> f64 {
    Link::new(policy, Micros::ZERO)
        .play(1800, delay_ms)
        .target
        .ms()
}

#[test]
fn each_goal_puts_its_extreme_where_it_says() {
    // The delay wanders between 20 and 120 ms, and a command waits 0 to 16.7 ms for its frame.
    let wander = |frame: usize| 70.0 + 50.0 * (frame as f64 / 40.0).sin();
    let goal = |goal| target_ms(&format!("fixed:window=10s,goal={goal}"), wander);
    assert!((133.0..138.5).contains(&goal("no-deficit")));
    assert!((20.0..24.0).contains(&goal("no-surplus")));
    assert!((goal("no-deficit") - 48.0 - goal("no-prediction")).abs() < 2.0);
}

#[test]
fn no_prediction_is_no_surplus_on_a_calm_link() {
    let goal = |goal| target_ms(&format!("fixed:goal={goal}"), |_| 30.0);
    assert_eq!(goal("no-prediction"), goal("no-surplus"));
}

#[test]
fn a_margin_is_added() {
    let gain =
        target_ms("fixed:window=2s,margin=9", |_| 30.0) - target_ms("fixed:window=2s", |_| 30.0);
    assert!((gain - 9.0).abs() < 0.7, "{gain}");
}

#[test]
fn none_leaves_the_offset_alone() {
    assert_eq!(target_ms("none", rough(1)), 60.0);
}

#[test]
fn an_estimated_window_is_the_period_of_the_link() {
    for policy in ["crossings", "acf", "psd"] {
        let wave = |frame: usize| 70.0 + 40.0 * (frame as f64 / 54.0 * std::f64::consts::TAU).sin();
        let decision = Link::new(policy, Micros::ZERO).play(1200, wave);
        assert_eq!(decision.reason, Reason::Period, "{policy}");
        assert!(
            (decision.window.unwrap().ms() - 900.0).abs() < 40.0,
            "{decision:?}"
        );
    }
}

#[test]
fn the_frame_beat_is_known_for_what_it_is() {
    for policy in ["crossings", "acf", "psd"] {
        let decision = Link::new(policy, Micros::ZERO).play(1200, |_| 30.0);
        assert_eq!(decision.reason, Reason::FrameBeat, "{policy}");
        assert!(
            (decision.window.unwrap().ms() - 400.0).abs() < 20.0,
            "{decision:?}"
        );
    }
}

#[test]
fn without_a_period_the_fallback_window_applies() {
    for policy in ["crossings", "acf", "psd"] {
        let step = |frame| if frame < 1000 { 30.0 } else { 230.0 };
        let decision = Link::new(&format!("{policy}:fallback=640"), Micros::ZERO).play(1200, step);
        assert_eq!(decision.reason, Reason::NoPeriod, "{policy}");
        assert_eq!(decision.window, Some(Micros::millis(640)));
    }
}

#[test]
fn no_policy_depends_on_the_difference_between_the_clocks() {
    let skew = Micros::millis(50 * 86_400_000 + 7);
    for policy in THROTTLING {
        let (mut near, mut far) = (Link::new(policy, Micros::ZERO), Link::new(policy, skew));
        for delay in (0..1500).map(rough(2)) {
            let shifted = far.frame(delay).map(|decision| decision.target + skew);
            assert_eq!(
                near.frame(delay).map(|decision| decision.target),
                shifted,
                "{policy}"
            );
        }
    }
}

#[test]
fn no_policy_allocates_on_the_tick_or_holds_over_16_kib() {
    for policy in THROTTLING {
        // The first client also pays for what all of them share.
        let mut link = Link::new(policy, Micros::ZERO);
        let spec = policy.parse().unwrap();
        let built =
            allocation_counter::measure(|| drop(Box::new(Throttle::new(Timing::default(), &spec))));
        assert!(built.bytes_max <= 16 * 1024, "{policy}: {built:?}");
        let played = allocation_counter::measure(|| {
            link.play(2000, rough(3));
            link.throttle.resync();
            link.play(100, rough(4));
        });
        assert_eq!(played.count_total, 0, "{policy}");
    }
}

#[test]
fn every_decision_adds_up() {
    for policy in THROTTLING {
        let decision = Link::new(policy, Micros::ZERO).play(700, rough(5));
        assert_eq!(decision.need + decision.margin, decision.target, "{policy}");
    }
}

fn anything() -> impl Strategy<Value = i64> {
    prop_oneof![
        any::<i64>(),
        -100_000i64..5_000_000,
        Just(i64::MIN),
        Just(i64::MAX)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_that_a_client_says_causes_a_panic(
        packets in prop::collection::vec((anything(), anything(), anything(), anything()), 1..150),
    ) {
        for policy in THROTTLING {
            let mut throttle = Throttle::new(Timing::default(), &policy.parse().unwrap());
            let mut heard = false;
            for (tick, &(sent, offset, first, made_with)) in packets.iter().enumerate() {
                let now = ServerTime::new(tick as i64 * 16_000);
                let (sent, offset) = (ClientTime::new(sent), Offset::new(offset));
                let made_with = [Offset::new(made_with); 2];
                let first = CommandNumber::new(first / 16_000);
                heard |= throttle.receive(now, &Packet::new(sent, offset, first, &made_with));
                prop_assert_eq!(throttle.tick(now).is_some(), heard);
            }
        }
    }
}

#[test]
fn ddnet_falls_by_three_tenths_a_second_and_rises_within_one() {
    // Where the target stands a second after the delay has changed.
    let after = |from, to| target_ms("ddnet", |frame| if frame < 1740 { from } else { to });
    let (low, high) = (after(30.0, 30.0), after(70.0, 70.0));
    let left = (after(70.0, 30.0) - low) / (high - low);
    assert!((left - (-0.3_f64).exp()).abs() < 0.05, "{left}");
    assert!((after(30.0, 70.0) - high).abs() < 4.0);
}
