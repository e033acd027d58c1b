//! `forecast` on the links and rates where a forecast can go wrong. All links are simulated.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use slackline_replay::Trace;
use slackline_replay::run::{Frames, Observer, Score, Settings, run};
use slackline_throttle::{Decision, Micros, Pacing};

/// `seconds` of a link whose delay at a time is `delay`, and up to `jitter` more. All in milliseconds.
fn link(seconds: u32, jitter: f64, delay: impl Fn(f64) -> f64) -> Trace {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let rows = (0..seconds * 250).map(|row| {
        let time = f64::from(row * 4);
        let delay = delay(time) + jitter * rng.random::<f64>();
        (Micros::from_ms(time), Some(Micros::from_ms(delay)))
    });
    Trace::from_rows(rows).unwrap()
}

fn play(trace: &Trace, policy: &str, settings: &Settings) -> Score {
    run(trace, &policy.parse().unwrap(), settings, &mut ()).unwrap()
}

fn at_rates(ticks: f64, frames: f64) -> Settings {
    let mut settings = Settings {
        frames: Frames::Steady(frames),
        ..Settings::default()
    };
    settings.timing.quantum = Micros::from_ms(1000.0 / ticks);
    settings.timing.tick = settings.timing.quantum;
    settings
}

/// The delay sets the phase between frames and ticks.
#[test]
fn frames_in_step_with_ticks_starve_no_policy_in_any_phase() {
    let same = [30.0, 60.0, 64.0, 120.0].map(|rate| (rate, rate));
    for (ticks, frames) in [
        &same[..],
        &[(60.0, 59.99), (60.0, 120.0), (60.0, 30.0), (60.0, 90.0)],
    ]
    .concat()
    {
        for step in 0..10 {
            let (delay, settings) = (12.0 + 4.2 * f64::from(step), at_rates(ticks, frames));
            let trace = link(15, 1.0, |_| delay);
            for policy in ["forecast", "fixed:margin=1", "speex:margin=1"] {
                let score = play(&trace, policy, &settings);
                let case = format!("{policy}, {ticks} Hz, {frames} fps, {delay} ms: {score:?}");
                assert!(score.starved_share() < 0.01, "{case}");
                assert!(score.buffering_ms() < 1000.0 / frames + 4.0, "{case}");
            }
        }
    }
}

#[test]
fn in_step_the_goal_no_surplus_is_late_by_less_than_a_frame() {
    for step in 0..10 {
        let trace = link(15, 1.0, |_| 12.0 + 4.2 * f64::from(step));
        let score = play(&trace, "fixed:goal=no-surplus", &at_rates(60.0, 30.0));
        assert!(
            score.predicted == 0 && score.buffering_ms() < 1.0,
            "{score:?}"
        );
    }
}

#[test]
fn deadline_pacing_is_not_charged_for_a_frame() {
    let settings = Settings {
        pacing: Pacing::Deadline,
        ..at_rates(60.0, 60.0)
    };
    let score = play(&link(20, 1.0, |_| 30.0), "forecast", &settings);
    assert!(score.cost_ms() < 4.0, "{score:?}");
}

#[test]
fn on_links_that_repeat_it_is_near_the_best_simple_rule() {
    type Shape = fn(f64, f64) -> f64;
    let shapes: [(&str, Shape); 4] = [
        ("held", |time, period| {
            20.0 + (period.min(200.0) - time % period).max(0.0)
        }),
        ("flipping", |time, period| {
            if time % period < period / 2.0 {
                80.0
            } else {
                30.0
            }
        }),
        ("waving", |time, period| {
            60.0 + 25.0 * (time / period * std::f64::consts::TAU).sin()
        }),
        ("filling", |time, period| {
            20.0 + 80.0 * (time % period) / period
        }),
    ];
    let rivals = [
        "fixed:window=64,margin=12",
        "fixed:window=400,margin=4",
        "fixed:window=8s,margin=1",
        "speex:window=8s",
        "lightyear:gain=0.25,deviations=3,ticks=1.2",
    ];
    for (name, shape) in shapes {
        for period in [200.0, 307.0, 1300.0, 4000.0] {
            let trace = link(60, 1.0, |time| shape(time, period));
            let cost = |policy| play(&trace, policy, &Settings::default()).cost_ms();
            let (ours, best) = (
                cost("forecast"),
                rivals.map(cost).into_iter().fold(f64::MAX, f64::min),
            );
            assert!(
                ours <= 1.1 * best + 2.0,
                "{name} every {period} ms: {ours} against {best}"
            );
        }
    }
}

#[test]
fn the_decision_names_the_expert_that_leads() {
    #[derive(Default)]
    struct Reasons(BTreeMap<&'static str, u32>);
    impl Observer for Reasons {
        fn tick(&mut self, _: Micros, decision: &Decision) {
            *self.0.entry(decision.reason.as_str()).or_default() += 1;
        }
    }
    let trace = link(
        30,
        1.0,
        |time| if time % 4000.0 < 2000.0 { 90.0 } else { 30.0 },
    );
    let mut reasons = Reasons::default();
    run(
        &trace,
        &"forecast".parse().unwrap(),
        &Settings::default(),
        &mut reasons,
    )
    .unwrap();
    let (most, _) = reasons.0.iter().max_by_key(|(_, count)| **count).unwrap();
    assert!(most.starts_with("expert-"), "{:?}", reasons.0);
}

#[test]
fn on_a_quiet_link_the_clock_is_all_but_still() {
    for jitter in [0.0, 1.0, 4.0] {
        let score = play(
            &link(60, jitter, |_| 30.0),
            "forecast",
            &Settings::default(),
        );
        assert!(
            score.reversals_per_second() < 0.5 && score.dilation() < 0.001,
            "{jitter}: {score:?}"
        );
    }
}

#[test]
fn free_extrapolation_is_spent_on_buffering_less_and_never_on_prediction() {
    let trace = link(30, 20.0, |_| 30.0);
    let score = play(&trace, "forecast:extrapolation=0", &Settings::default());
    assert!(
        score.extrapolated_share() > 0.5 && score.buffering_ms() < 1.0,
        "{score:?}"
    );
    assert_eq!(score.predicted, 0);
}

#[test]
fn a_very_low_price_is_honoured() {
    let trace = link(30, 20.0, |_| 30.0);
    let starved = |policy| play(&trace, policy, &Settings::default()).starved_share();
    assert!(starved("forecast:price=10") > 1.5 * starved("forecast:price=40"));
}
